!> The scheme that the network replaces: moist convective adjustment of one column.
module convection
  use atmosphere, only: heat_per_water, height, layer_mass, nz, pressure, saturation, wp
  implicit none
  private

  public :: convect

contains

  !> Lifts the lowest air, and warms each level at which it is buoyant. The vapour that gives this heat falls as rain, in
  !> mm/day, and the rest is mixed towards one relative humidity.
  pure subroutine convect(T, q, heating, moistening, rain)
    real(wp), intent(in) :: T(nz), q(nz)
    real(wp), intent(out) :: heating(nz), moistening(nz), rain
    real(wp), parameter :: rate = 2  !< per day
    real(wp) :: dry(nz), parcel(nz), most(nz), condensed
    integer :: iteration

    dry = T(1) - 9.76_wp * (height - height(1))
    parcel = T
    do iteration = 1, 6
      most = saturation(parcel, pressure)
      parcel = parcel + (dry - parcel + heat_per_water * (q(1) - most)) &
        / (1 + heat_per_water * most * 4302.6_wp / (parcel - 29.65_wp)**2)
    end do
    heating = rate * max(max(parcel, dry) - T, 0.0_wp)
    condensed = sum(heating) / heat_per_water
    most = saturation(T, pressure)
    moistening = 0.02_wp * sum(heating) * (most * sum(q) / sum(most) - q) - condensed * q / sum(q)
    rain = layer_mass * condensed
  end subroutine convect
end module convection
