!> Written by `tensorbridge generate`; do not edit. It holds a signature, and no weights.
!>
!>   type(fields_model) :: net
!>   real(c_double) :: first(:, :)
!>   real(c_float) :: rest(2, :, :)
!>   real(c_float) :: y(2, :, :)
!>   logical :: where(:, :)
!>   logical :: valid(:, :)
!>
!> Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent.
module fields_mod
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int, c_int64_t, c_int8_t
  use tensorbridge_generated, only: tb_argument, tb_base, tb_call, tb_float32, tb_get_message, tb_load, tb_omit, tb_pass, &
    tb_pass_number, tb_prediction, tb_request, tb_set_bounds, tb_stop
  implicit none
  private

  public :: fields_model

  !> Also has `record`, `stats` and `close`.
  type, extends(tb_base) :: fields_model
  contains
    generic :: load => load_file, load_bytes
    generic :: predict => predict_real32_2d, predict_real64_2d
    procedure :: set_bounds
    procedure, private :: load_file, load_bytes, predict_real32_2d, predict_real64_2d
  end type fields_model

contains

  !> What `load` checks a model against, in Python's axis order. Negative extents are free.
  recursive subroutine describe(request, threads, independent_rows, zero_copy, seed, device, operators)
    type(tb_request), intent(out) :: request
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)

    call request%add_input('x', tb_float32, [integer(c_int64_t) :: -1, 3])
    call request%add_field('first', axis=1_c_int)
    call request%add_field('rest', axis=1_c_int, width=2_c_int)
    call request%add_output('y', tb_float32, [integer(c_int64_t) :: -1, 2])
    call request%add_field('y')
    request%reversed_axes = .true.
    request%independent_rows = .true.
    if (present(threads)) request%threads = threads
    if (present(independent_rows)) request%independent_rows = independent_rows
    if (present(zero_copy)) request%zero_copy = zero_copy
    if (present(seed)) request%seed = seed
    if (present(device)) request%device = trim(device)
    if (present(operators)) call request%set_operators(operators)
  end subroutine describe

  recursive subroutine predict_real32_2d(self, first, rest, y, where, valid, stat, errmsg)
    class(fields_model), intent(in) :: self
    real(c_double), intent(in), target :: first(:, :)        !< feature 1 of 'x' float32 [None, 3], here (:, :)
    real(c_float), intent(in), target :: rest(:, :, :)       !< features 2:3 of 'x' float32 [None, 3], here (2, :, :)
    real(c_float), intent(inout), target :: y(:, :, :)       !< 'y' float32 [None, 2], here (2, :, :)
    logical, intent(in), optional, target :: where(:, :)     !< the cells to compute
    logical, intent(inout), optional, target :: valid(:, :)  !< the cells that got a result
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(6)

    call tb_omit(arguments)
    call tb_pass(first, arguments(1))
    call tb_pass(rest, arguments(2))
    call tb_pass(y, arguments(3))
    if (present(where)) call tb_pass(where, arguments(4))
    if (present(valid)) call tb_pass(valid, arguments(5))
    call report(tb_call(self, tb_prediction, arguments), stat, errmsg)
  end subroutine predict_real32_2d

  recursive subroutine predict_real64_2d(self, first, rest, y, where, valid, stat, errmsg)
    class(fields_model), intent(in) :: self
    real(c_double), intent(in), target :: first(:, :)        !< feature 1 of 'x' float32 [None, 3], here (:, :)
    real(c_double), intent(in), target :: rest(:, :, :)      !< features 2:3 of 'x' float32 [None, 3], here (2, :, :)
    real(c_double), intent(inout), target :: y(:, :, :)      !< 'y' float32 [None, 2], here (2, :, :)
    logical, intent(in), optional, target :: where(:, :)     !< the cells to compute
    logical, intent(inout), optional, target :: valid(:, :)  !< the cells that got a result
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(6)

    call tb_omit(arguments)
    call tb_pass(first, arguments(1))
    call tb_pass(rest, arguments(2))
    call tb_pass(y, arguments(3))
    if (present(where)) call tb_pass(where, arguments(4))
    if (present(valid)) call tb_pass(valid, arguments(5))
    call report(tb_call(self, tb_prediction, arguments), stat, errmsg)
  end subroutine predict_real64_2d

  recursive subroutine set_bounds(self, first_min, first_max, rest_min, rest_max, y_min, y_max, stat, errmsg)
    class(fields_model), intent(in) :: self
    class(*), intent(in), optional, target :: first_min    !< the lowest valid first
    class(*), intent(in), optional, target :: first_max    !< the highest valid first
    class(*), intent(in), optional, target :: rest_min(:)  !< the lowest valid rest, here (2)
    class(*), intent(in), optional, target :: rest_max(:)  !< the highest valid rest, here (2)
    class(*), intent(in), optional, target :: y_min(:)     !< the lowest valid y, here (2)
    class(*), intent(in), optional, target :: y_max(:)     !< the highest valid y, here (2)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(6)

    call tb_omit(arguments)
    if (present(first_min)) call tb_pass_number(first_min, arguments(1))
    if (present(first_max)) call tb_pass_number(first_max, arguments(4))
    if (present(rest_min)) call tb_pass_number(rest_min, arguments(2))
    if (present(rest_max)) call tb_pass_number(rest_max, arguments(5))
    if (present(y_min)) call tb_pass_number(y_min, arguments(3))
    if (present(y_max)) call tb_pass_number(y_max, arguments(6))
    call report(tb_set_bounds(self, arguments), stat, errmsg)
  end subroutine set_bounds

  !> Loads a model in any format, in place of the one that was loaded.
  recursive subroutine load_file(self, path, threads, independent_rows, zero_copy, stat, errmsg, seed, device, operators)
    class(fields_model), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_request) :: request

    call describe(request, threads, independent_rows, zero_copy, seed, device, operators)
    call report(tb_load(self, request, path), stat, errmsg)
  end subroutine load_file

  !> The same, from the content of a .tbm file.
  recursive subroutine load_bytes(self, bytes, threads, independent_rows, zero_copy, stat, errmsg, seed, device, operators)
    class(fields_model), intent(inout) :: self
    integer(c_int8_t), intent(in) :: bytes(:)
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_request) :: request

    call describe(request, threads, independent_rows, zero_copy, seed, device, operators)
    call report(tb_load(self, request, bytes), stat, errmsg)
  end subroutine load_bytes

  !> As `allocate` does. It is here, and not in the library, so that `stat` has this program's default kind.
  recursive subroutine report(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = status
    if (status == 0) return
    if (.not. present(stat)) call tb_stop()
    call tb_get_message(errmsg)
  end subroutine report
end module fields_mod
