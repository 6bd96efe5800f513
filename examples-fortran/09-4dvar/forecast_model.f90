!> The large scales of Lorenz-96, with the network for the small ones: one time step, and its adjoint.
module forecast_model
  use, intrinsic :: iso_fortran_env, only: real64
  use differentiable_mod, only: differentiable_model
  implicit none (type, external)
  private

  public :: dp, net, time_step, tendency, advance, advance_adjoint

  integer, parameter :: dp = real64
  real(dp), parameter :: drive = 20, time_step = 0.01_dp
  type(differentiable_model) :: net

contains

  !> Each column is one state.
  function tendency(x) result(slope)
    real(dp), intent(in) :: x(:, :)
    real(dp) :: slope(size(x, 1), size(x, 2))

    call net%predict(x=x, forcing=slope)
    slope = slope + cshift(x, -1) * (cshift(x, 1) - cshift(x, -2)) - x + drive
  end function tendency

  !> The physics' adjoint is written by hand, and the network adds its own.
  function tendency_adjoint(x, slope_ad) result(x_ad)
    real(dp), intent(in) :: x(:, :), slope_ad(:, :)
    real(dp), dimension(size(x, 1), size(x, 2)) :: x_ad, carried

    carried = slope_ad * cshift(x, -1)
    x_ad = cshift(slope_ad * (cshift(x, 1) - cshift(x, -2)), 1) + cshift(carried, -1) - cshift(carried, 2) - slope_ad
    call net%adjoint(x=x, forcing_ad=slope_ad, x_ad=x_ad, accumulate=.true.)
  end function tendency_adjoint

  !> The midpoint rule.
  function advance(x) result(next)
    real(dp), intent(in) :: x(:, :)
    real(dp), dimension(size(x, 1), size(x, 2)) :: next, middle

    middle = x + time_step / 2 * tendency(x)
    next = x + time_step * tendency(middle)
  end function advance

  function advance_adjoint(x, next_ad) result(x_ad)
    real(dp), intent(in) :: x(:, :), next_ad(:, :)
    real(dp), dimension(size(x, 1), size(x, 2)) :: x_ad, middle, middle_ad

    middle = x + time_step / 2 * tendency(x)
    middle_ad = time_step * tendency_adjoint(middle, next_ad)
    x_ad = next_ad + middle_ad + time_step / 2 * tendency_adjoint(x, middle_ad)
  end function advance_adjoint
end module forecast_model
