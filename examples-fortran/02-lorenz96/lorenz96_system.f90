!> The two-scale Lorenz-96 system: a ring of large-scale variables x, each forced by many small, fast ones y.
module lorenz96_system
  use, intrinsic :: iso_fortran_env, only: real32
  implicit none (type, external)
  private

  public :: wp, sites, members, stage_fraction, stage_weight, large_scale_tendency, resolved_run

  integer, parameter :: wp = real32
  integer, parameter :: sites = 8, small_per_site = 32, members = 32
  real(wp), parameter :: drive = 20, coupling = 1, amplitude_ratio = 10, speed_ratio = 10
  real(wp), parameter :: exchange = coupling * speed_ratio / amplitude_ratio
  real(wp), parameter :: fine_step = 0.001_wp, spin_up_time = 3

  !> The classical Runge-Kutta method: how far along the last slope each stage looks, and what its own slope counts for.
  real(wp), parameter :: stage_fraction(4) = [0, 1, 1, 2] / 2.0_wp, stage_weight(4) = [1, 2, 2, 1] / 6.0_wp

contains

  !> All but the small scales' forcing. Each column is one member of the ensemble.
  pure function large_scale_tendency(x) result(dx)
    real(wp), intent(in) :: x(:, :)
    real(wp) :: dx(size(x, 1), size(x, 2))

    dx = cshift(x, -1) * (cshift(x, 1) - cshift(x, -2)) - x + drive
  end function large_scale_tendency

  !> A column of `state` holds x and then y.
  pure function resolved_tendency(state) result(slope)
    real(wp), intent(in) :: state(:, :)
    real(wp) :: slope(size(state, 1), size(state, 2))
    integer :: site, first, last

    associate (x => state(:sites, :), y => state(sites + 1:, :), dx => slope(:sites, :), dy => slope(sites + 1:, :))
      dx = large_scale_tendency(x)
      dy = speed_ratio * (amplitude_ratio * cshift(y, 1) * (cshift(y, -1) - cshift(y, 2)) - y)
      do site = 1, sites
        first = (site - 1) * small_per_site + 1
        last = site * small_per_site
        dx(site, :) = dx(site, :) - exchange * sum(y(first:last, :), 1)
        dy(first:last, :) = dy(first:last, :) + exchange * spread(x(site, :), 1, small_per_site)
      end do
    end associate
  end function resolved_tendency

  pure subroutine advance(state, time)
    real(wp), intent(inout) :: state(:, :)
    real(wp), intent(in) :: time
    real(wp), dimension(size(state, 1), size(state, 2)) :: start, slope
    integer :: step, stage

    slope = 0
    do step = 1, nint(time / fine_step)
      start = state
      do stage = 1, 4
        slope = resolved_tendency(start + fine_step * stage_fraction(stage) * slope)
        state = state + fine_step * stage_weight(stage) * slope
      end do
    end do
  end subroutine advance

  !> Runs both scales, and records x every `interval`. Chaos soon makes the members independent of each other.
  subroutine resolved_run(interval, history)
    real(wp), intent(in) :: interval
    real(wp), intent(out) :: history(:, :, 0:)
    real(wp) :: state(sites * (1 + small_per_site), members)
    integer :: i

    state = reshape([(0.1_wp * sin(real(i, wp)**1.5_wp), i = 1, size(state))], shape(state))
    state(:sites, :) = 50 * state(:sites, :)
    call advance(state, spin_up_time)
    history(:, :, 0) = state(:sites, :)
    do i = 1, ubound(history, 3)
      call advance(state, interval)
      history(:, :, i) = state(:sites, :)
    end do
  end subroutine resolved_run
end module lorenz96_system
