!> Written by `tensorbridge generate`; do not edit. It holds a signature, and no weights.
!>
!>   type(pair_model) :: net
!>   real(c_float) :: height(2, :)
!>   real(c_float) :: wind(4, 3, :)
!>   real(c_float) :: drag(4, 3, :)
!>   real(c_float) :: heat(2, :)
!>
!> Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent.
module pair_mod
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int, c_int64_t, c_int8_t
  use tensorbridge, only: tb_tensor
  use tensorbridge_generated, only: tb_argument, tb_base, tb_float32, tb_get_message, tb_load, tb_pass, tb_predict, tb_request, &
    tb_stop
  implicit none (type, external)
  private

  public :: pair_model

  !> Also has `stats()` and `close()`.
  type, extends(tb_base) :: pair_model
  contains
    generic :: load => load_file, load_bytes
    generic :: predict => predict_real32, predict_real64, predict_tensors, predict_real32_to_tensors, predict_real64_to_tensors, &
      predict_real32_from_tensors, predict_real64_from_tensors
    procedure, private :: load_file, load_bytes, predict_real32, predict_real64, predict_tensors, predict_real32_to_tensors, &
      predict_real64_to_tensors, predict_real32_from_tensors, predict_real64_from_tensors
  end type pair_model

contains

  !> What `load` checks a model against, in Python's axis order. Negative extents are free.
  subroutine describe(request, threads, independent_rows, zero_copy)
    type(tb_request), intent(out) :: request
    integer, intent(in), optional :: threads
    logical, intent(in), optional :: independent_rows, zero_copy

    call request%add_input('height', tb_float32, [integer(c_int64_t) :: -1, 2])
    call request%add_input('wind', tb_float32, [integer(c_int64_t) :: -1, 3, 4])
    call request%add_output('drag', tb_float32, [integer(c_int64_t) :: -1, 3, 4])
    call request%add_output('heat', tb_float32, [integer(c_int64_t) :: -1, 2])
    request%reversed_axes = .true.
    if (present(threads)) request%threads = threads
    if (present(independent_rows)) request%independent_rows = independent_rows
    if (present(zero_copy)) request%zero_copy = zero_copy
  end subroutine describe

  subroutine predict_real32(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    real(c_float), intent(in), target :: height(:, :)      !< 'height' float32 [None, 2], here (2, :)
    real(c_float), intent(in), target :: wind(:, :, :)     !< 'wind' float32 [None, 3, 4], here (4, 3, :)
    real(c_float), intent(inout), target :: drag(:, :, :)  !< 'drag' float32 [None, 3, 4], here (4, 3, :)
    real(c_float), intent(inout), target :: heat(:, :)     !< 'heat' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real32

  subroutine predict_real64(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    real(c_double), intent(in), target :: height(:, :)      !< 'height' float32 [None, 2], here (2, :)
    real(c_double), intent(in), target :: wind(:, :, :)     !< 'wind' float32 [None, 3, 4], here (4, 3, :)
    real(c_double), intent(inout), target :: drag(:, :, :)  !< 'drag' float32 [None, 3, 4], here (4, 3, :)
    real(c_double), intent(inout), target :: heat(:, :)     !< 'heat' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real64

  subroutine predict_tensors(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: height   !< 'height' float32 [None, 2]
    type(tb_tensor), intent(in), target :: wind     !< 'wind' float32 [None, 3, 4]
    type(tb_tensor), intent(inout), target :: drag  !< 'drag' float32 [None, 3, 4]
    type(tb_tensor), intent(inout), target :: heat  !< 'heat' float32 [None, 2]
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_tensors

  subroutine predict_real32_to_tensors(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    real(c_float), intent(in), target :: height(:, :)   !< 'height' float32 [None, 2], here (2, :)
    real(c_float), intent(in), target :: wind(:, :, :)  !< 'wind' float32 [None, 3, 4], here (4, 3, :)
    type(tb_tensor), intent(inout), target :: drag      !< 'drag' float32 [None, 3, 4]
    type(tb_tensor), intent(inout), target :: heat      !< 'heat' float32 [None, 2]
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real32_to_tensors

  subroutine predict_real64_to_tensors(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    real(c_double), intent(in), target :: height(:, :)   !< 'height' float32 [None, 2], here (2, :)
    real(c_double), intent(in), target :: wind(:, :, :)  !< 'wind' float32 [None, 3, 4], here (4, 3, :)
    type(tb_tensor), intent(inout), target :: drag       !< 'drag' float32 [None, 3, 4]
    type(tb_tensor), intent(inout), target :: heat       !< 'heat' float32 [None, 2]
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real64_to_tensors

  subroutine predict_real32_from_tensors(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: height          !< 'height' float32 [None, 2]
    type(tb_tensor), intent(in), target :: wind            !< 'wind' float32 [None, 3, 4]
    real(c_float), intent(inout), target :: drag(:, :, :)  !< 'drag' float32 [None, 3, 4], here (4, 3, :)
    real(c_float), intent(inout), target :: heat(:, :)     !< 'heat' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real32_from_tensors

  subroutine predict_real64_from_tensors(self, height, wind, drag, heat, stat, errmsg)
    class(pair_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: height           !< 'height' float32 [None, 2]
    type(tb_tensor), intent(in), target :: wind             !< 'wind' float32 [None, 3, 4]
    real(c_double), intent(inout), target :: drag(:, :, :)  !< 'drag' float32 [None, 3, 4], here (4, 3, :)
    real(c_double), intent(inout), target :: heat(:, :)     !< 'heat' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_pass(height, arguments(1))
    call tb_pass(wind, arguments(2))
    call tb_pass(drag, arguments(3))
    call tb_pass(heat, arguments(4))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real64_from_tensors

  !> Loads a model in any format, in place of the one that was loaded.
  subroutine load_file(self, path, threads, independent_rows, zero_copy, stat, errmsg)
    class(pair_model), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(in), optional :: threads
    logical, intent(in), optional :: independent_rows, zero_copy
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_request) :: request

    call describe(request, threads, independent_rows, zero_copy)
    call report(tb_load(self, request, path), stat, errmsg)
  end subroutine load_file

  !> The same, from the content of a .tbm file.
  subroutine load_bytes(self, bytes, threads, independent_rows, zero_copy, stat, errmsg)
    class(pair_model), intent(inout) :: self
    integer(c_int8_t), intent(in) :: bytes(:)
    integer, intent(in), optional :: threads
    logical, intent(in), optional :: independent_rows, zero_copy
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_request) :: request

    call describe(request, threads, independent_rows, zero_copy)
    call report(tb_load(self, request, bytes), stat, errmsg)
  end subroutine load_bytes

  !> As `allocate` does. It is here, and not in the library, so that `stat` has this program's default kind.
  subroutine report(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = status
    if (status == 0) return
    if (.not. present(stat)) call tb_stop()
    call tb_get_message(errmsg)
  end subroutine report
end module pair_mod
