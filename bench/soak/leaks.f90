!> The growth of resident memory over a million calls, one in ten refused, and over 500 swaps.
program leaks
  use, intrinsic :: iso_fortran_env, only: real64
  use measure, only: argument, resident_mib
  use twin_mod, only: twin_model
  implicit none (type, external)

  type(twin_model) :: net
  character(1000) :: path
  real(real64) :: x(6, 1) = 0.5_real64, y(6, 2), start, after_calls
  integer :: stat

  path = argument(1)
  call net%load(path, stat=stat)
  if (stat /= 0) then
    print '(2a)', trim(path(index(path, '/', back=.true.) + 1:)), ': its runtime is not installed.'
    stop
  end if
  call swap(50)
  call run(20000)
  start = resident_mib()
  call run(1000000)
  after_calls = resident_mib()
  call swap(500)
  print '(2a, f5.2, a, f5.2, a)', trim(path(index(path, '/', back=.true.) + 1:)), ': a million calls add ', after_calls - start, &
    ' MiB, and 500 swaps ', resident_mib() - after_calls, ' MiB.'

contains

  subroutine run(calls)
    integer, intent(in) :: calls
    integer :: i
    logical :: wrong

    do i = 1, calls
      wrong = mod(i, 10) == 0
      call net%predict(x, y(:, :merge(2, 1, wrong)), stat=stat)
      if (stat /= 0 .neqv. wrong) error stop 'the wrong calls were refused'
    end do
  end subroutine run

  subroutine swap(times)
    integer, intent(in) :: times
    integer :: i

    do i = 1, times
      call net%load(path)
      call run(1)
    end do
  end subroutine swap
end program leaks
