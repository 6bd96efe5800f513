!> One long backward Euler step of Lorenz-96 with the network in it: Newton's method solves x = start + step * f(x).
!> Usage: newton PLAN
program newton
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use differentiable_mod, only: differentiable_model
  implicit none (type, external)

  integer, parameter :: sites = 8, most_iterations = 10
  real(dp), parameter :: drive = 20, step = 0.05_dp
  real(dp), parameter :: start(sites) = [1, 2, 3, 4, 5, 6, 7, 8]

  type(differentiable_model) :: net
  real(dp) :: x(sites, 1), forcing(sites, 1), slopes(sites, sites, 1), residual(sites)
  character(4096) :: plan
  integer :: iteration

  call get_command_argument(1, plan)
  call net%load(plan)
  x(:, 1) = start
  do iteration = 0, most_iterations
    ! slopes(i, k, 1) is the derivative of forcing(i, 1) by x(k, 1).
    call net%jacobian(x=x, dforcing_dx=slopes, forcing=forcing)
    residual = x(:, 1) - start - step * (physics(x(:, 1)) + forcing(:, 1))
    print '(a, i2, a, es9.2)', 'iteration', iteration, ': residual', norm2(residual)
    if (norm2(residual) < 1e-12_dp) exit
    x(:, 1) = x(:, 1) - solution(identity() - step * (physics_slopes(x(:, 1)) + slopes(:, :, 1)), residual)
  end do
  call net%close()
  print '(a, 8f8.4)', 'solution:', x

contains

  pure function physics(state) result(slope)
    real(dp), intent(in) :: state(sites)
    real(dp) :: slope(sites)

    slope = cshift(state, -1) * (cshift(state, 1) - cshift(state, -2)) - state + drive
  end function physics

  pure function identity() result(matrix)
    real(dp) :: matrix(sites, sites)
    integer :: i, k

    matrix = reshape([((merge(1, 0, i == k), i = 1, sites), k = 1, sites)], shape(matrix))
  end function identity

  pure function physics_slopes(state) result(matrix)
    real(dp), intent(in) :: state(sites)
    real(dp) :: matrix(sites, sites), one(sites, sites)

    one = identity()
    matrix = spread(cshift(state, 1) - cshift(state, -2), 2, sites) * cshift(one, -1) &
      + spread(cshift(state, -1), 2, sites) * (cshift(one, 1) - cshift(one, -2)) - one
  end function physics_slopes

  !> Gauss-Jordan elimination. The step is short enough that the diagonal needs no pivoting.
  pure function solution(matrix, right) result(values)
    real(dp), intent(in) :: matrix(sites, sites), right(sites)
    real(dp) :: values(sites), rows(sites, sites + 1)
    integer :: i, k

    rows = reshape([matrix, right], shape(rows))
    do k = 1, sites
      rows(k, :) = rows(k, :) / rows(k, k)
      do i = 1, sites
        if (i /= k) rows(i, :) = rows(i, :) - rows(i, k) * rows(k, :)
      end do
    end do
    values = rows(:, sites + 1)
  end function solution
end program newton
