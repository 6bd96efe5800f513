!> Doubles a misaligned 256 MiB array in blocks, then ten times as much. The second argument is the plain recipe's time.
program doubling
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use grid_mod, only: grid_model
  use measure, only: argument, median, milliseconds, peak_mib, reset_peak
  implicit none (type, external)

  integer(int64), parameter :: rows = 16*1024*1024
  type(grid_model) :: net
  character(1000) :: text
  real(real64) :: plain, once, ten_times, extra(2)

  text = argument(2)
  read(text, *) plain
  call net%load(argument(1), independent_rows=.true.)
  call double(rows, once, extra(1))
  call double(10*rows, ten_times, extra(2))
  print '(a, f0.1, a, f0.1, a, f4.2, a, f4.1, a, f0.1, a, f4.1, a)', 'Doubling 256 MiB: plain recipe ', plain, ' ms, blocks ', &
    once, ' ms (', plain/once, ' times as fast) with ', extra(1), ' MiB extra. Ten times the batch: ', ten_times/once, &
    ' times as long, ', extra(2), ' MiB more.'

contains

  subroutine double(count, time, extra_mib)
    integer(int64), intent(in) :: count
    real(real64), intent(out) :: time, extra_mib
    real(real32), allocatable :: x(:, :), y(:, :)
    real(real64) :: times(5), before
    integer :: round

    allocate(x(4, count), y(4, count), source=1.0_real32)
    call reset_peak()
    before = peak_mib()
    do round = 1, size(times)
      times(round) = milliseconds()
      call net%predict(x, y)
      times(round) = milliseconds() - times(round)
    end do
    time = median(times)
    extra_mib = peak_mib() - before
    if (any(abs(y - 2) > 0)) error stop 'wrong result'
  end subroutine double
end program doubling
