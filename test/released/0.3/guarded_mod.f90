!> Written by `tensorbridge generate`; do not edit. It holds a signature, and no weights.
!>
!>   type(guarded_model) :: net
!>   real(c_float) :: x(3, :)
!>   real(c_float) :: y(2, :)
!>   logical :: where(:)
!>   logical :: valid(:)
!>
!> Axes are in the reverse of Python's order, which is the same memory. A colon or a word is any extent.
module guarded_mod
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int64_t, c_int8_t
  use tensorbridge_generated, only: tb_argument, tb_backward, tb_batch, tb_call, tb_float32, tb_get_message, tb_load, tb_omit, &
    tb_pass, tb_pass_number, tb_prediction, tb_request, tb_set_bounds, tb_stop, tb_train, tb_trainable
  implicit none
  private

  public :: guarded_model

  !> c_float; or, if -freal-4-real-8 has made that c_double, a kind that keeps procedures distinct.
  integer, parameter :: single = merge(int(c_float), 16, kind(0.0_c_float) /= c_double)

  !> Also has set_optimizer, gradient, update, save, rejections, describe, record, stats and close.
  type, extends(tb_trainable) :: guarded_model
  contains
    generic :: load => load_file, load_bytes
    generic :: predict => predict_real32, predict_real64
    generic :: train => train_real32, train_real64
    generic :: backward => backward_real32, backward_real64
    procedure :: set_bounds
    procedure, private :: load_file, load_bytes, predict_real32, predict_real64, train_real32, train_real64, backward_real32, &
      backward_real64
  end type guarded_model

contains

  !> What `load` checks a model against, in Python's axis order. Negative extents are free.
  recursive subroutine make_request(request, threads, independent_rows, zero_copy, seed, device, operators)
    type(tb_request), intent(out) :: request
    integer, intent(in), optional :: threads, seed
    logical, intent(in), optional :: independent_rows, zero_copy
    character(*), intent(in), optional :: device, operators(:)

    call request%add_input('x', tb_float32, [integer(c_int64_t) :: tb_batch, 3], 'm/s')
    call request%add_field('x')
    call request%add_output('y', tb_float32, [integer(c_int64_t) :: tb_batch, 2])
    call request%add_field('y')
    request%reversed_axes = .true.
    if (present(threads)) request%threads = threads
    if (present(independent_rows)) request%independent_rows = independent_rows
    if (present(zero_copy)) request%zero_copy = zero_copy
    if (present(seed)) request%seed = seed
    if (present(device)) request%device = trim(device)
    if (present(operators)) call request%set_operators(operators)
  end subroutine make_request

  recursive subroutine predict_real32(self, x, y, where, valid, stat, errmsg)
    class(guarded_model), intent(in) :: self
    real(single), intent(in), target :: x(:, :)           !< 'x' float32 [None, 3] in m/s, here (3, :)
    real(single), intent(inout), target :: y(:, :)        !< 'y' float32 [None, 2], here (2, :)
    logical, intent(in), optional, target :: where(:)     !< the cells to compute
    logical, intent(inout), optional, target :: valid(:)  !< the cells that got a result
    !dir$ ignore_tkr (d) x, (d) y
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(5)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(where)) call tb_pass(where, arguments(3))
    if (present(valid)) call tb_pass(valid, arguments(4))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real32

  recursive subroutine predict_real64(self, x, y, where, valid, stat, errmsg)
    class(guarded_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)         !< 'x' float32 [None, 3] in m/s, here (3, :)
    real(c_double), intent(inout), target :: y(:, :)      !< 'y' float32 [None, 2], here (2, :)
    logical, intent(in), optional, target :: where(:)     !< the cells to compute
    logical, intent(inout), optional, target :: valid(:)  !< the cells that got a result
    !dir$ ignore_tkr (d) x, (d) y
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(5)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y, arguments(2))
    if (present(where)) call tb_pass(where, arguments(3))
    if (present(valid)) call tb_pass(valid, arguments(4))
    call report(int(tb_call(self, tb_prediction, arguments)), stat, errmsg)
  end subroutine predict_real64

  recursive subroutine train_real32(self, x, y_target, loss, where, valid, stat, errmsg, y_weight)
    class(guarded_model), intent(in) :: self
    real(single), intent(in), target :: x(:, :)              !< 'x' float32 [None, 3] in m/s, here (3, :)
    real(single), intent(in), target :: y_target(:, :)       !< the target of y, here (2, :)
    real(c_double), intent(inout), optional, target :: loss  !< before the step
    logical, intent(in), optional, target :: where(:)        !< the cells to compute
    logical, intent(inout), optional, target :: valid(:)     !< the cells that got a result
    !> the factor of y's squared errors: a real scalar, or one row, here (2)
    class(*), intent(in), optional, target :: y_weight(..)
    !dir$ ignore_tkr (d) x, (d) y_target
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(10)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_target, arguments(4))
    if (present(loss)) call tb_pass(loss, arguments(7))
    if (present(where)) call tb_pass(where, arguments(5))
    if (present(valid)) call tb_pass(valid, arguments(6))
    if (present(y_weight)) call pass_any_rank(y_weight, arguments(10))
    call report(int(tb_call(self, tb_train, arguments)), stat, errmsg)
  end subroutine train_real32

  recursive subroutine train_real64(self, x, y_target, loss, where, valid, stat, errmsg, y_weight)
    class(guarded_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)            !< 'x' float32 [None, 3] in m/s, here (3, :)
    real(c_double), intent(in), target :: y_target(:, :)     !< the target of y, here (2, :)
    real(c_double), intent(inout), optional, target :: loss  !< before the step
    logical, intent(in), optional, target :: where(:)        !< the cells to compute
    logical, intent(inout), optional, target :: valid(:)     !< the cells that got a result
    !> the factor of y's squared errors: a real scalar, or one row, here (2)
    class(*), intent(in), optional, target :: y_weight(..)
    !dir$ ignore_tkr (d) x, (d) y_target
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(10)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_target, arguments(4))
    if (present(loss)) call tb_pass(loss, arguments(7))
    if (present(where)) call tb_pass(where, arguments(5))
    if (present(valid)) call tb_pass(valid, arguments(6))
    if (present(y_weight)) call pass_any_rank(y_weight, arguments(10))
    call report(int(tb_call(self, tb_train, arguments)), stat, errmsg)
  end subroutine train_real64

  recursive subroutine backward_real32(self, x, y_ad, where, valid, stat, errmsg)
    class(guarded_model), intent(in) :: self
    real(single), intent(in), target :: x(:, :)           !< 'x' float32 [None, 3] in m/s, here (3, :)
    real(single), intent(in), target :: y_ad(:, :)        !< the adjoint of y, here (2, :)
    logical, intent(in), optional, target :: where(:)     !< the cells to compute
    logical, intent(inout), optional, target :: valid(:)  !< the cells that got a result
    !dir$ ignore_tkr (d) x, (d) y_ad
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_ad, arguments(4))
    if (present(where)) call tb_pass(where, arguments(5))
    if (present(valid)) call tb_pass(valid, arguments(6))
    call report(int(tb_call(self, tb_backward, arguments)), stat, errmsg)
  end subroutine backward_real32

  recursive subroutine backward_real64(self, x, y_ad, where, valid, stat, errmsg)
    class(guarded_model), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)         !< 'x' float32 [None, 3] in m/s, here (3, :)
    real(c_double), intent(in), target :: y_ad(:, :)      !< the adjoint of y, here (2, :)
    logical, intent(in), optional, target :: where(:)     !< the cells to compute
    logical, intent(inout), optional, target :: valid(:)  !< the cells that got a result
    !dir$ ignore_tkr (d) x, (d) y_ad
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(7)

    call tb_omit(arguments)
    call tb_pass(x, arguments(1))
    call tb_pass(y_ad, arguments(4))
    if (present(where)) call tb_pass(where, arguments(5))
    if (present(valid)) call tb_pass(valid, arguments(6))
    call report(int(tb_call(self, tb_backward, arguments)), stat, errmsg)
  end subroutine backward_real64

  recursive subroutine set_bounds(self, x_min, x_max, y_min, y_max, stat, errmsg)
    class(guarded_model), intent(in) :: self
    class(*), intent(in), optional, target :: x_min(:)  !< the lowest valid x, here (3)
    class(*), intent(in), optional, target :: x_max(:)  !< the highest valid x, here (3)
    class(*), intent(in), optional, target :: y_min(:)  !< the lowest valid y, here (2)
    class(*), intent(in), optional, target :: y_max(:)  !< the highest valid y, here (2)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(tb_argument) :: arguments(4)

    call tb_omit(arguments)
    if (present(x_min)) call tb_pass_number(x_min, arguments(1))
    if (present(x_max)) call tb_pass_number(x_max, arguments(3))
    if (present(y_min)) call tb_pass_number(y_min, arguments(2))
    if (present(y_max)) call tb_pass_number(y_max, arguments(4))
    call report(int(tb_set_bounds(self, arguments)), stat, errmsg)
  end subroutine set_bounds

  !> Loads a model in any format, in place of the one that was loaded.
  recursive subroutine load_file(self, path, threads, independent_rows, zero_copy, stat, errmsg, seed, device, operators)
    class(guarded_model), intent(inout) :: self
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
    class(guarded_model), intent(inout) :: self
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

  recursive subroutine pass_any_rank(x, argument)
    class(*), intent(in), target :: x(..)
    type(tb_argument), intent(inout) :: argument

    select rank (x)
    rank (0)
      call tb_pass_number(x, argument)
    rank (1)
      call tb_pass_number(x, argument)
    rank default
      call tb_pass_number('is refused', argument)
    end select
  end subroutine pass_any_rank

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
end module guarded_mod
