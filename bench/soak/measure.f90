!> Clocks and memory gauges for the programs of this folder.
module measure
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none (type, external)
  private

  public :: milliseconds, median, resident_mib, peak_mib, reset_peak, argument

contains

  real(real64) function milliseconds()
    integer(int64) :: ticks, rate

    call system_clock(ticks, rate)
    milliseconds = 1000*real(ticks, real64)/real(rate, real64)
  end function milliseconds

  real(real64) function median(values)
    real(real64), intent(in) :: values(:)
    integer :: i

    median = minval(values, mask=[(2*count(values <= values(i)) > size(values), i = 1, size(values))])
  end function median

  real(real64) function status_mib(key)
    character(*), intent(in) :: key
    character(200) :: line
    integer :: unit

    open(newunit=unit, file='/proc/self/status', action='read')
    line = ''
    do while (index(line, key) /= 1)
      read(unit, '(a)') line
    end do
    close(unit)
    read(line(len(key) + 1:), *) status_mib
    status_mib = status_mib/1024
  end function status_mib

  real(real64) function resident_mib()
    resident_mib = status_mib('VmRSS:')
  end function resident_mib

  real(real64) function peak_mib()
    peak_mib = status_mib('VmHWM:')
  end function peak_mib

  subroutine reset_peak()
    integer :: unit

    open(newunit=unit, file='/proc/self/clear_refs', action='write', access='stream', status='old')
    write(unit) '5'
    close(unit)
  end subroutine reset_peak

  character(1000) function argument(position)
    integer, intent(in) :: position

    call get_command_argument(position, argument)
  end function argument
end module measure
