!> Uses every Fortran name that release 0.2 added. Arguments: the folder of the plans, and one of them.
program caller
  use, intrinsic :: iso_c_binding, only: c_double, c_float
  use checks, only: argument, check
  use derived_mod, only: derived_model
  use fields_mod, only: fields_model
  use inline_mod, only: inline_adjoint, inline_jacobian, inline_predict, inline_tangent
  use tensorbridge, only: tb_stats
  implicit none
  ! The model is y = tanh(matmul(w, x) + b).
  real, parameter :: w(2, 3) = reshape([0.25, 0.5, 0.75, -0.25, 0.125, 0.0625], [2, 3]), b(2) = [0.1, -0.2]
  real, parameter :: x(3, 1) = reshape([0.5, -1.0, 2.0], [3, 1]), dx(3, 1) = 1, dy(2, 1) = 1
  real, parameter :: y(2) = tanh(matmul(w, x(:, 1)) + b), j(2, 3) = spread(1 - y**2, 2, 3)*w

  call derivatives()
  call training()
  call fields()
  call standalone()

contains

  subroutine near(found, expected, what)
    real, intent(in) :: found(:), expected(:)
    character(*), intent(in) :: what

    call check(all(abs(found - expected) < 1e-5), what)
  end subroutine near

  subroutine derivatives()
    type(derived_model) :: net
    real :: found(2, 1), change(2, 1), gradient(3, 1), matrix(2, 3, 1)

    call net%load(argument(2), seed=1, device='cpu')
    call net%tangent(x=x, x_tl=dx, y_tl=change, y=found)
    call near([found, change], [y, sum(j, 2)], 'tangent')
    gradient = 1
    call net%adjoint(x=x, y_ad=dy, x_ad=gradient, accumulate=.true.)
    call near([gradient], 1 + sum(j, 1), 'adjoint')
    call net%jacobian(x=x, dy_dx=matrix)
    call near([matrix], [j], 'jacobian')
    call net%close()
  end subroutine derivatives

  !> One step of SGD on the sum of the outputs moves each sum by the rate times its slope, times 1 + |x|**2.
  subroutine training()
    real, parameter :: stepped(2) = tanh(atanh(y) - 0.01*(1 - y**2)*(1 + sum(x**2)))
    type(derived_model) :: net
    real(c_float), pointer :: gradient(:)
    real(c_double) :: loss
    real :: found(2, 1)

    call net%load(argument(2))
    call net%set_optimizer('sgd', rate=1d-2, momentum=0d0, weight_decay=0d0)
    call net%backward(x=x, y_ad=dy)
    call net%gradient(gradient)
    call near([sum(gradient)], [sum(1 - y**2)*(1 + sum(x))], 'gradient')
    call net%update()
    call net%save('saved.tbm')
    call net%load('saved.tbm')
    call net%predict(x=x, y=found)
    call near([found], stepped, 'update')

    ! That plan was saved after the same step, with a momentum of 0.5. A target of y itself adds no gradient to it.
    call net%load(trim(argument(1))//'/stepped.tbm')
    call net%predict(x=x, y=found)
    call near([found], stepped, 'saved weights')
    call net%train(x=x, y_target=found, loss=loss)
    call net%predict(x=x, y=found)
    call near([found, real(loss)], [tanh(1.5*atanh(stepped) - 0.5*atanh(y)), 0.0], "the optimiser's saved state")
    call net%set_optimizer('adamw', rate=1d-3, beta1=0.9d0, beta2=0.99d0, epsilon=1d-8)
    call net%close()
  end subroutine training

  subroutine fields()
    type(fields_model) :: net
    type(tb_stats) :: counts
    real(c_double) :: first(3, 1)
    real :: rest(2, 3, 1), found(2, 3, 1)
    logical :: ok(3, 1), recorded

    first(:, 1) = [x(1, 1), 9.0, 0.0]
    rest = reshape(spread(x(2:, 1), 2, 3), shape(rest))
    found = 7
    call net%load(argument(2))
    call net%record('seen', every=1, most=10)
    call net%set_bounds(first_min=0.0, first_max=1.0)
    call net%predict(first=first, rest=rest, y=found, where=first > 0, valid=ok)
    call near([found], [y, 7.0, 7.0, 7.0, 7.0], 'fields')
    counts = net%stats()
    inquire(file='seen/x.npy', exist=recorded)
    call check(count(ok) == 1 .and. counts%rows_skipped == 1 .and. counts%rows_rejected == 1 .and. recorded, 'guards')
    call net%close()
  end subroutine fields

  subroutine standalone()
    real :: found(2), change(2), gradient(3), matrix(2, 3)

    call inline_predict(x=x(:, 1), y=found)
    call inline_tangent(x=x(:, 1), x_tl=dx(:, 1), y_tl=change)
    call inline_adjoint(x=x(:, 1), y_ad=dy(:, 1), x_ad=gradient)
    call inline_jacobian(x=x(:, 1), dy_dx=matrix)
    call near([found, change, gradient, matrix], [y, sum(j, 2), sum(j, 1), j], 'standalone')
  end subroutine standalone
end program caller
