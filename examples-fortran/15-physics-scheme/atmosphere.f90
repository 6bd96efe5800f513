!> A periodic patch of tropical air over a warm sea. Wind carries heat and vapour, radiation cools, and the sea evaporates.
!> Convection is left to a scheme. Around day 30, a heat wave warms a part of the sea.
module atmosphere
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  private

  public :: wp, nx, ny, nz, steps_a_day, days, pressure, height, heat_per_water, layer_mass, saturation, start, advance

  integer, parameter :: wp = real64
  integer, parameter :: nx = 32, ny = 16, nz = 8, steps_a_day = 24, days = 40
  real(wp), parameter :: dt = 1.0_wp / steps_a_day, pi = acos(-1.0_wp)
  real(wp), parameter :: pressure(nz) = 100 * [950.0_wp, 850.0_wp, 750.0_wp, 650.0_wp, 550.0_wp, 450.0_wp, 350.0_wp, 250.0_wp]
  real(wp), parameter :: height(nz) = 8 * log(1e5_wp / pressure)  !< km
  real(wp), parameter :: layer_mass = 1e4_wp / 9.81_wp            !< kg/m2
  real(wp), parameter :: heat_per_water = 2490                    !< kelvins of warming for each kg/kg that condenses

contains

  !> The most vapour that air holds, in kg/kg.
  elemental real(wp) function saturation(T, p)
    real(wp), intent(in) :: T, p

    saturation = 380.2_wp / p * exp(17.67_wp * (T - 273.15_wp) / (T - 29.65_wp))
  end function saturation

  subroutine start(T, q)
    real(wp), intent(out) :: T(nx, ny, nz), q(nx, ny, nz)
    integer :: k

    do k = 1, nz
      T(:, :, k) = 299 - 6.5_wp * height(k)
      q(:, :, k) = 0.6_wp * saturation(T(:, :, k), pressure(k))
    end do
  end subroutine start

  !> Takes step number `step`, with the scheme's heating in K/day and its moistening in kg/kg/day.
  subroutine advance(step, T, q, heating, moistening)
    integer, intent(in) :: step
    real(wp), intent(inout) :: T(nx, ny, nz), q(nx, ny, nz)
    real(wp), intent(in) :: heating(nx, ny, nz), moistening(nx, ny, nz)
    real(wp) :: sea(nx, ny)
    integer :: k

    T = T + dt * (heating - 1.5_wp)
    q = q + dt * moistening
    sea = sea_temperature(step * dt)
    T(:, :, 1) = T(:, :, 1) + dt * 2 * (sea - 3 - T(:, :, 1))
    q(:, :, 1) = q(:, :, 1) + dt * 0.6_wp * (saturation(sea, 1e5_wp) - q(:, :, 1))
    do k = 1, nz
      T(:, :, k) = carried(T(:, :, k), k)
      q(:, :, k) = carried(q(:, :, k), k)
    end do
  end subroutine advance

  !> Upwind advection, in a wind that turns with height.
  pure function carried(field, level)
    real(wp), intent(in) :: field(nx, ny)
    integer, intent(in) :: level
    real(wp) :: carried(nx, ny)

    carried = field + 0.04_wp * level * (cshift(field, -1, 1) - field) + 0.02_wp * (nz - level) * (cshift(field, -1, 2) - field)
  end function carried

  pure function sea_temperature(day) result(sea)
    real(wp), intent(in) :: day
    real(wp) :: sea(nx, ny), heat_wave
    integer :: i, j

    heat_wave = 4 * exp(-((day - 30) / 3)**2)
    do concurrent (i = 1:nx, j = 1:ny)
      sea(i, j) = 300 + 1.5_wp * sin(2 * pi * (real(i, wp) / nx - day / 11)) * sin(pi * j / ny) + 0.5_wp * sin(2 * pi * day / 7) &
        + heat_wave * sin(pi * i / nx)**4
    end do
  end function sea_temperature
end module atmosphere
