!> `rows PLAN WEIGHTS` times one row at a time, each way in turn, and gives the medians of their ratios.
program rows
  use, intrinsic :: iso_fortran_env, only: real64
  use inline_mod, only: inline_predict
  use measure, only: argument, median, milliseconds
  use plan_mod, only: plan_model
  implicit none (type, external)
  integer, parameter :: n = 2000, rounds = 41, engine = 1, source = 2, plain = 3
  real :: x(42, n), y(40, n, 3), w1(128, 42), w(128, 128, 3), w5(40, 128), b(128, 4), b5(40)
  real(real64) :: times(rounds, 3), start
  type(plan_model) :: net
  integer :: round, way, i, unit

  open(newunit=unit, file=argument(2), access='stream', action='read')
  read(unit) w1, b(:, 1), (w(:, :, i), b(:, i + 1), i = 1, 3), w5, b5
  close(unit)
  call net%load(trim(argument(1)))
  call random_number(x)
  x = 2*x - 1
  do round = 1, rounds
    do way = 1, 3
      start = milliseconds()
      do i = 1, n
        if (way == engine) call net%predict(x(:, i:i), y(:, i:i, way))
        if (way == source) call inline_predict(x(:, i), y(:, i, way))
        if (way == plain) call by_matmul(x(:, i), y(:, i, way))
      end do
      times(round, way) = 1000*(milliseconds() - start)/n
    end do
  end do
  if (maxval(maxval(y, 3) - minval(y, 3)) > 1e-4*maxval(abs(y))) error stop 'The three ways disagree.'

  print '(a, 3(f6.2, a))', 'One row:', median(times(:, source)), ' us; on the engine', median(times(:, engine)), &
    ' us; by matmul', median(times(:, plain)), ' us'
  print '(a, t30, f6.2, a)', "Time over the engine's:", median(times(:, source)/times(:, engine)), '  (target: at most 2)'
  print '(a, t30, f6.2, a)', "Time over matmul's:", median(times(:, source)/times(:, plain)), '  (target: at most 1)'

contains

  subroutine by_matmul(row, answer)
    real, intent(in) :: row(42)
    real, intent(out) :: answer(40)
    real :: hidden(128)
    integer :: layer

    hidden = max(matmul(w1, row) + b(:, 1), 0.0)
    do layer = 1, 3
      hidden = max(matmul(w(:, :, layer), hidden) + b(:, layer + 1), 0.0)
    end do
    answer = matmul(w5, hidden) + b5
  end subroutine by_matmul
end program rows
