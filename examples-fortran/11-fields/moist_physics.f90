!> The physics that the network stands in for.
module moist_physics
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  private

  public :: wp, saturation, condense

  integer, parameter :: wp = real64
  real(wp), parameter :: heat_per_water = 2490  !< kelvins of warming for each kg/kg that condenses

contains

  !> The most vapour that air holds, in kg/kg.
  elemental real(wp) function saturation(T, p)
    real(wp), intent(in) :: T, p

    saturation = 380.2_wp / p * exp(17.67_wp * (T - 273.15_wp) / (T - 29.65_wp))
  end function saturation

  !> Condenses vapour until the warmed air is just saturated, by Newton's method.
  elemental subroutine condense(T, p, q, condensed, warming)
    real(wp), intent(in) :: T, p, q
    real(wp), intent(out) :: condensed, warming
    real(wp) :: limit
    integer :: step

    condensed = 0
    warming = 0
    do step = 1, 10
      limit = saturation(T + warming, p)
      condensed = condensed + (q - condensed - limit) / (1 + heat_per_water * limit * 4302.6_wp / (T + warming - 29.65_wp)**2)
      warming = heat_per_water * condensed
    end do
  end subroutine condense
end module moist_physics
