!> Written by `tensorbridge generate`; do not edit. It holds a signature, and no weights.
!>
!>   type(derived_model) :: net
!>   real(c_float) :: x(3, :)
!>   real(c_float) :: y(2, :)
!>
!> Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent.
module derived_mod
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int, c_int64_t, c_int8_t
  use tensorbridge, only: tb_tensor
  use tensorbridge_generated, only: tb_adjoint, tb_argument, tb_backward, tb_call, tb_float32, tb_get_message, tb_jacobian, &
    tb_load, tb_omit, tb_pass, tb_predict, tb_request, tb_stop, tb_tangent, tb_train, tb_trainable
  implicit none
  private

  public :: derived_model

  !> Also has `set_optimizer`, `gradient`, `update`, `save`, `record`, `stats` and `close`.
  type, extends(tb_trainable) :: derived_model
  contains
    generic :: load => load_file, load_bytes
    generic :: predict => predict_real32, predict_real64, predict_tensors, predict_real32_to_tensors, predict_real64_to_tensors, &
      predict_real32_from_tensors, predict_real64_from_tensors
    generic :: tangent => tangent_real32, tangent_real64
    generic :: adjoint => adjoint_real32, adjoint_real64
    generic :: jacobian => jacobian_real32, jacobian_real64
    generic :: train => train_real32, train_real64
    generic :: backward => backward_real32, backward_real64
    procedure, private :: load_file, load_bytes, predict_real32, predict_real64, predict_tensors, predict_real32_to_tensors, &
      predict_real64_to_tensors, predict_real32_from_tensors, predict_real64_from_tensors, tangent_real32, tangent_real64, &
      adjoint_real32, adjoint_real64, jacobian_real32, jacobian_real64, train_real32, train_real64, backward_real32, &
      backward_real64
  end type derived_model

contains

  !> What `load` checks a model against, in Python's axis order. Negative extents are free.
  recursive subroutine describe(request, threads, independent_rows, zero_copy, seed, device, operators)
    type(tb_request), intent(out) :: request
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)

    call request%add_input('x', tb_float32, [integer(c_int64_t) :: -1, 3])
    call request%add_output('y', tb_float32, [integer(c_int64_t) :: -1, 2])
    request%reversed_axes = .true.
    if (present(threads)) request%threads = threads
    if (present(independent_rows)) request%independent_rows = independent_rows
    if (present(zero_copy)) request%zero_copy = zero_copy
    if (present(seed)) request%seed = seed
    if (present(device)) request%device = trim(device)
    if (present(operators)) call request%set_operators(operators)
  end subroutine describe

  recursive subroutine predict_real32(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)     !< 'x' float32 [None, 3], here (3, :)
    real(c_float), intent(inout), target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real32

  recursive subroutine predict_real64(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)     !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(inout), target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real64

  recursive subroutine predict_tensors(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: x     !< 'x' float32 [None, 3]
    type(tb_tensor), intent(inout), target :: y  !< 'y' float32 [None, 2]
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_tensors

  recursive subroutine predict_real32_to_tensors(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)  !< 'x' float32 [None, 3], here (3, :)
    type(tb_tensor), intent(inout), target :: y   !< 'y' float32 [None, 2]
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real32_to_tensors

  recursive subroutine predict_real64_to_tensors(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)  !< 'x' float32 [None, 3], here (3, :)
    type(tb_tensor), intent(inout), target :: y    !< 'y' float32 [None, 2]
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real64_to_tensors

  recursive subroutine predict_real32_from_tensors(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: x         !< 'x' float32 [None, 3]
    real(c_float), intent(inout), target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real32_from_tensors

  recursive subroutine predict_real64_from_tensors(self, x, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    type(tb_tensor), intent(in), target :: x          !< 'x' float32 [None, 3]
    real(c_double), intent(inout), target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(2)

    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    call report(tb_predict(self, arguments), stat, errmsg)
  end subroutine predict_real64_from_tensors

  recursive subroutine tangent_real32(self, x, x_tl, y_tl, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)               !< 'x' float32 [None, 3], here (3, :)
    real(c_float), intent(in), target :: x_tl(:, :)            !< the tangent of x, here (3, :)
    real(c_float), intent(inout), target :: y_tl(:, :)         !< the tangent of y, here (2, :)
    real(c_float), intent(inout), optional, target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(x_tl, arguments(3))
    call tb_pass(y_tl, arguments(4))
    if (present(y)) call tb_pass(y, arguments(2))
    call report(tb_call(self, tb_tangent, arguments), stat, errmsg)
  end subroutine tangent_real32

  recursive subroutine tangent_real64(self, x, x_tl, y_tl, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)               !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(in), target :: x_tl(:, :)            !< the tangent of x, here (3, :)
    real(c_double), intent(inout), target :: y_tl(:, :)         !< the tangent of y, here (2, :)
    real(c_double), intent(inout), optional, target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(x_tl, arguments(3))
    call tb_pass(y_tl, arguments(4))
    if (present(y)) call tb_pass(y, arguments(2))
    call report(tb_call(self, tb_tangent, arguments), stat, errmsg)
  end subroutine tangent_real64

  recursive subroutine adjoint_real32(self, x, y_ad, x_ad, y, accumulate, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)               !< 'x' float32 [None, 3], here (3, :)
    real(c_float), intent(in), target :: y_ad(:, :)            !< the adjoint of y, here (2, :)
    real(c_float), intent(inout), target :: x_ad(:, :)         !< the adjoint of x, here (3, :)
    real(c_float), intent(inout), optional, target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    logical, intent(in), optional, target :: accumulate        !< add to the inputs' adjoints
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_ad, arguments(4))
    call tb_pass(x_ad, arguments(3))
    if (present(y)) call tb_pass(y, arguments(2))
    if (present(accumulate)) call tb_pass(accumulate, arguments(7))
    call report(tb_call(self, tb_adjoint, arguments), stat, errmsg)
  end subroutine adjoint_real32

  recursive subroutine adjoint_real64(self, x, y_ad, x_ad, y, accumulate, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)               !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(in), target :: y_ad(:, :)            !< the adjoint of y, here (2, :)
    real(c_double), intent(inout), target :: x_ad(:, :)         !< the adjoint of x, here (3, :)
    real(c_double), intent(inout), optional, target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    logical, intent(in), optional, target :: accumulate         !< add to the inputs' adjoints
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_ad, arguments(4))
    call tb_pass(x_ad, arguments(3))
    if (present(y)) call tb_pass(y, arguments(2))
    if (present(accumulate)) call tb_pass(accumulate, arguments(7))
    call report(tb_call(self, tb_adjoint, arguments), stat, errmsg)
  end subroutine adjoint_real64

  recursive subroutine jacobian_real32(self, x, dy_dx, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)               !< 'x' float32 [None, 3], here (3, :)
    real(c_float), intent(inout), target :: dy_dx(:, :, :)     !< the derivative of y by x, here (2, 3, :)
    real(c_float), intent(inout), optional, target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(6)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(dy_dx, arguments(3))
    if (present(y)) call tb_pass(y, arguments(2))
    call report(tb_call(self, tb_jacobian, arguments), stat, errmsg)
  end subroutine jacobian_real32

  recursive subroutine jacobian_real64(self, x, dy_dx, y, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)               !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(inout), target :: dy_dx(:, :, :)     !< the derivative of y by x, here (2, 3, :)
    real(c_double), intent(inout), optional, target :: y(:, :)  !< 'y' float32 [None, 2], here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(6)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(dy_dx, arguments(3))
    if (present(y)) call tb_pass(y, arguments(2))
    call report(tb_call(self, tb_jacobian, arguments), stat, errmsg)
  end subroutine jacobian_real64

  recursive subroutine train_real32(self, x, y_target, loss, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)             !< 'x' float32 [None, 3], here (3, :)
    real(c_float), intent(in), target :: y_target(:, :)      !< the target of y, here (2, :)
    real(c_double), intent(inout), optional, target :: loss  !< before the step
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_target, arguments(4))
    if (present(loss)) call tb_pass(loss, arguments(7))
    call report(tb_call(self, tb_train, arguments), stat, errmsg)
  end subroutine train_real32

  recursive subroutine train_real64(self, x, y_target, loss, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)            !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(in), target :: y_target(:, :)     !< the target of y, here (2, :)
    real(c_double), intent(inout), optional, target :: loss  !< before the step
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_target, arguments(4))
    if (present(loss)) call tb_pass(loss, arguments(7))
    call report(tb_call(self, tb_train, arguments), stat, errmsg)
  end subroutine train_real64

  recursive subroutine backward_real32(self, x, y_ad, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)     !< 'x' float32 [None, 3], here (3, :)
    real(c_float), intent(in), target :: y_ad(:, :)  !< the adjoint of y, here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_ad, arguments(4))
    call report(tb_call(self, tb_backward, arguments), stat, errmsg)
  end subroutine backward_real32

  recursive subroutine backward_real64(self, x, y_ad, stat, errmsg)
    class(derived_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)     !< 'x' float32 [None, 3], here (3, :)
    real(c_double), intent(in), target :: y_ad(:, :)  !< the adjoint of y, here (2, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_ad, arguments(4))
    call report(tb_call(self, tb_backward, arguments), stat, errmsg)
  end subroutine backward_real64

  !> Loads a model in any format, in place of the one that was loaded.
  recursive subroutine load_file(self, path, threads, independent_rows, zero_copy, stat, errmsg, seed, device, operators)
    class(derived_model), intent(inout) :: self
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
    class(derived_model), intent(inout) :: self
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
end module derived_mod
