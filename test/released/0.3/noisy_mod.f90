!> Written by `tensorbridge generate`; do not edit. It holds a signature, and no weights.
!>
!>   type(noisy_model) :: net
!>   real(c_float) :: x(3, :)
!>   real(c_float) :: y(3, :)
!>   integer :: step
!>   integer :: row_ids(:)
!>
!> Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent.
module noisy_mod
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int64_t, c_int8_t
  use tensorbridge, only: tb_tensor
  use tensorbridge_generated, only: tb_argument, tb_base, tb_call, tb_float32, tb_get_message, tb_load, tb_omit, tb_pass, &
    tb_prediction, tb_request, tb_stop
  implicit none
  private

  public :: noisy_model

  !> c_float; or, if -freal-4-real-8 has made that c_double, a kind that keeps procedures distinct.
  integer, parameter :: single = merge(int(c_float), 16, kind(0.0_c_float) /= c_double)

  !> Also has describe, record, stats and close.
  type, extends(tb_base) :: noisy_model
  contains
    generic :: load => load_file, load_bytes
    generic :: predict => predict_real32, predict_real64, predict_tensors, predict_real32_to_tensors, predict_real64_to_tensors, &
      predict_real32_from_tensors, predict_real64_from_tensors
    procedure, private :: load_file, load_bytes, predict_real32, predict_real64, predict_tensors, predict_real32_to_tensors, &
      predict_real64_to_tensors, predict_real32_from_tensors, predict_real64_from_tensors
  end type noisy_model

contains

  !> What `load` checks a model against, in Python's axis order. Negative extents are free.
  recursive subroutine make_request(request, threads, independent_rows, zero_copy, seed, device, operators)
    type(tb_request), intent(out) :: request
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)

    call request%add_input('x', tb_float32, [integer(c_int64_t) :: -1, 3])
    call request%add_output('y', tb_float32, [integer(c_int64_t) :: -1, 3])
    request%reversed_axes = .true.
    if (present(threads)) request%threads = threads
    if (present(independent_rows)) request%independent_rows = independent_rows
    if (present(zero_copy)) request%zero_copy = zero_copy
    if (present(seed)) request%seed = seed
    if (present(device)) request%device = trim(device)
    if (present(operators)) call request%set_operators(operators)
  end subroutine make_request

  recursive subroutine predict_real32(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    real(single), intent(in), target :: x(:, :)          !< 'x' float32 [None, 3], here (3, :)
    real(single), intent(inout), target :: y(:, :)       !< 'y' float32 [None, 3], here (3, :)
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    !dir$ ignore_tkr (d) x, (d) y
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real32

  recursive subroutine predict_real64(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)        !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(inout), target :: y(:, :)     !< 'y' float32 [None, 3], here (3, :)
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    !dir$ ignore_tkr (d) x, (d) y
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real64

  recursive subroutine predict_tensors(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: x             !< 'x' float32 [None, 3]
    type(tb_tensor), intent(inout), target :: y          !< 'y' float32 [None, 3]
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_tensors

  recursive subroutine predict_real32_to_tensors(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    real(single), intent(in), target :: x(:, :)          !< 'x' float32 [None, 3], here (3, :)
    type(tb_tensor), intent(inout), target :: y          !< 'y' float32 [None, 3]
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    !dir$ ignore_tkr (d) x
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real32_to_tensors

  recursive subroutine predict_real64_to_tensors(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)        !< 'x' float32 [None, 3], here (3, :)
    type(tb_tensor), intent(inout), target :: y          !< 'y' float32 [None, 3]
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    !dir$ ignore_tkr (d) x
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real64_to_tensors

  recursive subroutine predict_real32_from_tensors(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: x             !< 'x' float32 [None, 3]
    real(single), intent(inout), target :: y(:, :)       !< 'y' float32 [None, 3], here (3, :)
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    !dir$ ignore_tkr (d) y
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real32_from_tensors

  recursive subroutine predict_real64_from_tensors(self, x, y, stat, errmsg, step, row_ids)
    class(noisy_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: x             !< 'x' float32 [None, 3]
    real(c_double), intent(inout), target :: y(:, :)     !< 'y' float32 [None, 3], here (3, :)
    integer, intent(in), optional, target :: step        !< which, with row_ids, fixes the random numbers
    integer, intent(in), optional, target :: row_ids(:)  !< each row's number in the whole simulation
    !dir$ ignore_tkr (d) y
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(step)) call tb_pass(step, arguments(6))
    if (present(row_ids)) call tb_pass(row_ids, arguments(7))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real64_from_tensors

  !> Loads a model in any format, in place of the one that was loaded.
  recursive subroutine load_file(self, path, threads, independent_rows, zero_copy, stat, errmsg, seed, device, operators)
    class(noisy_model), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_request) :: request

    call make_request(request, threads, independent_rows, zero_copy, seed, device, operators)
    call report(int(tb_load(self, request, path)), stat, errmsg)
  end subroutine load_file

  !> The same, from the content of a .tbm file.
  recursive subroutine load_bytes(self, bytes, threads, independent_rows, zero_copy, stat, errmsg, seed, device, operators)
    class(noisy_model), intent(inout) :: self
    integer(c_int8_t), intent(in) :: bytes(:)
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_request) :: request

    call make_request(request, threads, independent_rows, zero_copy, seed, device, operators)
    call report(int(tb_load(self, request, bytes)), stat, errmsg)
  end subroutine load_bytes

  !> As `allocate` does. It is here, and not in the library, so that `stat` has this program's default kind.
  recursive subroutine report(status, stat, errmsg)
    integer, intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = status
    if (status == 0) return
    if (.not. present(stat)) call tb_stop()
    call tb_get_message(errmsg)
  end subroutine report
end module noisy_mod
