!> Derivatives and training through generated modules: entries FOLDER MIXER LINE LOOKUP [MIXER.onnx].
!> The models are those of make_fields.py. The line is y = x(1) + 2 x(2), with the weights 1 and 2 to train.
program entries
  use, intrinsic :: iso_c_binding, only: c_double, c_float
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use checks, only: argument, check, check_refused
  use line_mod, only: line_model
  use lookup_mod, only: lookup_model
  use mixer_mod, only: mixer_model
  use same_mod, only: same_model
  implicit none

  character(1000) :: message
  integer :: stat

  if (argument(5) /= '') call on_a_runtime()
  call derivatives()
  call derivatives_by_a_table()
  call training()
  call training_beside_other_threads()

contains

  subroutine check_close(got, expected, what)
    real(c_float), intent(in) :: got(:), expected(:)
    character(*), intent(in) :: what

    call check(logical(all(abs(got - expected) <= 1e-5*maxval(abs(expected)))), what)
  end subroutine check_close

  subroutine on_a_runtime()
    type(mixer_model) :: net
    real(c_float) :: x(7, 3, 2), s(2), y(5, 2), z(7, 3, 2)

    x = 1
    s = 1
    call net%load(argument(5))
    call net%tangent(x=x, s=s, x_tl=x, y_tl=y, z_tl=z, stat=stat, errmsg=message)
    call check_refused(stat, message, "tensorbridge compile '"//trim(argument(5))//"' -o net.tbm --derivatives")
    call net%load(argument(5), device='cuda', stat=stat, errmsg=message)
    call check_refused(stat, message, "'device' does not apply to an ONNX model")
    call net%close()
  end subroutine on_a_runtime

  subroutine derivatives()
    type(mixer_model) :: net
    type(same_model) :: same
    real(c_float) :: x(7, 3, 2), s(2), y(5, 2), z(7, 3, 2), x_ad(7, 3, 2), mix(5, 7, 3), dy_dx(5, 7, 3, 2), other_way(2, 5, 3, 7)
    integer :: i, j, k

    mix = reshape([((mod(k + 3*i, 7) - 3, i = 0, 4), k = 0, 20)], shape(mix))
    x = reshape([(mod(i, 5), i = 1, size(x))], shape(x))
    s = [2, 3]
    call net%load(argument(2), operators=['first.so ', 'second.so'], stat=stat, errmsg=message)
    call check_refused(stat, message, "'operators' does not apply to a plan")
    call net%load(argument(2), seed=-7, device='cpu   ')
    call net%tangent(x=x, s=s, x_tl=x + 1, y_tl=y, z_tl=z)
    call check_close([z(:, :, 2)], 3*[x(:, :, 2) + 1], 'the tangent')
    y = 0
    y(4, :) = 1
    x_ad = 100
    call net%adjoint(x=x, s=s, y_ad=y, z_ad=x, x_ad=x_ad, z=z, accumulate=.true.)
    call check_close([x_ad(:, :, 2)], 100 + 3*[mix(4, :, :) + x(:, :, 2)], 'the adjoint, added')
    call check_close([z(:, :, 1)], 2*[x(:, :, 1)], 'an output beside it')
    call net%adjoint(x=x, s=s, y_ad=y, z_ad=0*x, x_ad=x_ad, accumulate=.false.)
    call check_close([x_ad(:, :, 1)], 2*[mix(4, :, :)], 'the adjoint')
    call net%jacobian(x=x, s=s, dy_dx=dy_dx)
    call check_close([dy_dx], [2*mix, 3*mix], 'the Jacobian')
    call same%load(argument(2))
    call same%jacobian(x=reshape(x, [2, 3, 7], order=[3, 2, 1]), s=s, dy_dx=other_way)
    call check_close([(((other_way(2, i, k, j), i = 1, 5), j = 1, 7), k = 1, 3)], [3*mix], 'the Jacobian with the same axes')
    call net%close()
    call same%close()
  end subroutine derivatives

  !> y = x times the sum of the table's rows, so the table's adjoint is a sum over the rows that count.
  subroutine derivatives_by_a_table()
    integer, parameter :: n = 3000
    type(lookup_model) :: net
    real(c_float), allocatable :: x(:, :), x_ad(:, :), ones(:, :)
    real(c_float) :: table(3, 2), table_ad(3, 2)
    logical :: ok(n)
    integer :: i

    allocate(x(3, n), x_ad(3, n), ones(3, n), source=1.0_c_float)
    table = 2
    x(2, 5) = 3e38
    call net%load(argument(4))
    call net%adjoint(x=x, table=table, y_ad=ones, x_ad=x_ad, table_ad=table_ad, where=[(i /= 9, i = 1, n)], valid=ok)
    call check(count(ok) == n - 2 .and. .not. ok(5), 'a row whose output overflows is not valid')
    call check_close([table_ad, x_ad(1, 4:5)], [real(c_float) :: spread(n - 2, 1, 6), 4, 1], 'and is left out of the sum')
    call net%adjoint(x=x(:, :0), table=table, y_ad=ones(:, :0), x_ad=x_ad(:, :0), table_ad=table_ad)
    call check(logical(all(abs(table_ad) <= 0)), 'a sum over no rows is 0')
    call net%close()
  end subroutine derivatives_by_a_table

  function weights_of(net) result(weights)
    type(line_model), intent(in) :: net
    real(c_float) :: weights(2)

    call net%predict(a=[1.0_c_float, 0.0_c_float], b=[0.0_c_float, 1.0_c_float], y=weights)
  end function weights_of

  subroutine training()
    type(line_model) :: net, restarted
    real(c_float), pointer :: g(:)
    real(c_double), pointer :: wide(:)
    real(c_float) :: a(4), b(4), wanted(4), nan
    real(c_double) :: loss
    logical :: ok(4)

    nan = ieee_value(nan, ieee_quiet_nan)
    a = [1.0_c_float, nan, 2.0_c_float, 50.0_c_float]
    b = [0, 0, 1, 0]
    wanted = 0
    call net%load(argument(3))
    call net%update(stat, message)
    call check_refused(stat, message, 'Call set_optimizer')
    call net%set_optimizer('adam', momentum=0.9_c_double, stat=stat, errmsg=message)
    call check_refused(stat, message, "'adam' has no momentum")
    call net%set_optimizer('sgd', rate=-1.0_c_double, stat=stat, errmsg=message)
    call check_refused(stat, message, 'rate must be 0 or more')
    call net%gradient(wide, stat, message)
    call check_refused(stat, message, 'real(c_float)')
    call net%set_optimizer('sgd', rate=0.1_c_double)
    call net%train(a=a, b=b, y_target=wanted, stat=stat, errmsg=message)
    call check_refused(stat, message, 'not finite')
    call net%train(a=a(:0), b=b(:0), y_target=wanted(:0), loss=loss)
    call check_close(weights_of(net), [real(c_float) :: 1, 2], 'neither a refused step nor an empty one changes the weights')

    ! Rows 1 and 3 count. They miss by 1 and 4, so the loss is 8.5, and its gradient (1 + 8, 4).
    call net%set_bounds(a_max=10)
    call net%train(a=a, b=b, y_target=wanted, loss=loss, where=[.true., .false., .true., .true.], valid=ok)
    call check(abs(loss - 8.5) < 1e-6 .and. count(ok) == 2, 'the loss is a mean over the valid rows')
    call check_close(weights_of(net), [0.1_c_float, 1.6_c_float], 'and so is its gradient')
    call net%gradient(g)
    call net%backward(a=a(1:3:2), b=b(1:3:2), y_ad=[1.0_c_float, 1.0_c_float])
    call net%backward(a=a(1:1), b=b(1:1), y_ad=[1.0_c_float])
    call check_close(g, [real(c_float) :: 4, 1], 'backward adds to the gradient')
    g = 2*g
    call net%update()
    call check_close([weights_of(net), g], [real(c_float) :: -0.7, 1.4, 0, 0], 'update takes the changed gradient, and clears it')

    call net%save(trim(argument(1))//'/missing/line.tbm', stat, message)
    call check_refused(stat, message, 'cannot save')
    call net%save(trim(argument(1))//'/line.tbm')
    call restarted%load(trim(argument(1))//'/line.tbm')
    call check_close(weights_of(restarted), [-0.7_c_float, 1.4_c_float], 'a saved plan has the weights')
    call restarted%close()
    call net%close()
  end subroutine training

  !> Each step adds 1 to both weights, so a call that saw half of one would not find them 1 apart.
  subroutine training_beside_other_threads()
    type(line_model) :: net
    real(c_float) :: weights(2)
    integer :: i

    call net%load(argument(3))
    call net%set_optimizer('sgd', rate=1.0_c_double)
    !$omp parallel do private(weights) num_threads(3)
    do i = 1, 300
      call net%backward(a=[1.0_c_float], b=[1.0_c_float], y_ad=[-1.0_c_float])
      call net%update()
      weights = weights_of(net)
      call check(nint(weights(2) - weights(1)) == 1, 'a call sees whole steps')
    end do
    !$omp end parallel do
    call check_close(weights_of(net), [real(c_float) :: 301, 302], 'no step is lost')
    call net%close()
  end subroutine training_beside_other_threads
end program entries
