!> Uses every Fortran name that release 0.3 added, but for MPI's. Arguments: the folder of the plans, and one of them.
program caller
  use, intrinsic :: iso_c_binding, only: c_double
  use checks, only: argument, check
  use counter_mod, only: counter_model
  use guarded_mod, only: guarded_model
  use noisy_mod, only: noisy_model
  implicit none
  ! The model is y = tanh(matmul(w, x) + b).
  real, parameter :: w(2, 3) = reshape([0.25, 0.5, 0.75, -0.25, 0.125, 0.0625], [2, 3]), b(2) = [0.1, -0.2]
  real, parameter :: x(3, 1) = reshape([0.5, -1.0, 2.0], [3, 1]), y(2) = tanh(matmul(w, x(:, 1)) + b)

  call statements()
  call training()
  call draws()
  call state()

contains

  !> The plan's bounds are -4 and 4.
  subroutine statements()
    type(guarded_model) :: net
    real :: found(2, 2)
    logical :: ok(2)
    character(:), allocatable :: text

    call net%load(argument(2))
    text = net%describe()
    call check(index(text, 'checkpoint') > 0 .and. index(text, 'm/s') > 0, 'facts and units')
    call net%predict(x=reshape([x, 3*x], [3, 2]), y=found, valid=ok)
    call check(all(ok .eqv. [.true., .false.]) .and. all(abs(found(:, 1) - y) < 1e-5), "the plan's bounds")
    text = net%rejections()
    call check(index(text, '6') > 0, 'the worst value')
    call net%close()
  end subroutine statements

  !> That plan was saved after one step of SGD on the sum of the outputs, at a rate of 0.01 and a momentum of 0.5.
  subroutine training()
    real, parameter :: stepped(2) = tanh(atanh(y) - 0.01*(1 - y**2)*(1 + sum(x**2)))
    type(guarded_model) :: net
    real(c_double) :: loss
    real :: found(2, 1)

    call net%load(trim(argument(1))//'/stepped.tbm')
    call net%predict(x=x, y=found)
    call check(all(abs(found(:, 1) - stepped) < 1e-5), 'saved weights')
    call net%train(x=x, y_target=found + 1, y_weight=0.0, loss=loss)
    call net%predict(x=x, y=found)
    call check(all(abs(found(:, 1) - tanh(1.5*atanh(stepped) - 0.5*atanh(y))) < 1e-5), "the optimiser's saved state")
    call net%set_optimizer('sgd', rate=1d-2, clip=1d0)
    call net%train(x=x, y_target=found + 1, y_weight=[1.0, 3.0], loss=loss)
    call check(abs(loss - 2) < 1e-5, 'weighted loss')
    call net%close()
  end subroutine training

  subroutine draws()
    type(noisy_model) :: net
    real :: zero(3, 2), first(3, 2), second(3, 2)

    zero = 0
    call net%load(trim(argument(1))//'/noisy.tbm', seed=42)
    call net%predict(x=zero, y=first, step=7, row_ids=[10, 20])
    call net%predict(x=zero, y=second, step=7, row_ids=[20, 10])
    call check(all(abs(first - second(:, 2:1:-1)) <= 0) .and. all(abs(first - second) > 0), 'draws by id')
    call net%close()
  end subroutine draws

  !> The model multiplies by the number of its calls, and was saved after two.
  subroutine state()
    type(counter_model) :: net
    real :: third(3, 1), fourth(3, 1)

    call net%load(trim(argument(1))//'/counter.tbm')
    call net%predict(x=x, y=third)
    call net%save('saved.tbm')
    call net%load('saved.tbm')
    call net%predict(x=x, y=fourth)
    call check(all(abs(third - 3*x) + abs(fourth - 4*x) < 1e-5), 'saved state')
    call net%close()
  end subroutine state
end program caller
