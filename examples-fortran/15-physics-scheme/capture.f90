!> Runs the atmosphere with its own scheme. It writes what went into and out of the scheme before the heat wave, to train on,
!> and the mean rain of every step, to compare with.
program capture
  use atmosphere, only: advance, days, nx, ny, nz, start, steps_a_day, wp
  use convection, only: convect
  implicit none

  real(wp), dimension(nx, ny, nz) :: T, q, heating, moistening
  real(wp) :: rain(nx, ny), mean_rain(days * steps_a_day)
  integer :: samples, reference, step, i, j

  open(newunit=samples, file='samples.bin', access='stream', action='write', status='replace')
  call start(T, q)
  do step = 1, days * steps_a_day
    do j = 1, ny
      do i = 1, nx
        call convect(T(i, j, :), q(i, j, :), heating(i, j, :), moistening(i, j, :), rain(i, j))
        if (step > 20 * steps_a_day .or. mod(step + i + 3 * j, 13) /= 0) cycle
        write(samples) T(i, j, :), q(i, j, :), heating(i, j, :), moistening(i, j, :)
      end do
    end do
    mean_rain(step) = sum(rain) / size(rain)
    call advance(step, T, q, heating, moistening)
  end do
  close(samples)
  open(newunit=reference, file='reference.bin', access='stream', action='write', status='replace')
  write(reference) mean_rain
  close(reference)
end program capture
