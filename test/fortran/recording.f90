!> recording FOLDER MODEL 'CALLS EVERY' doubles rows in threads, and then vanishes with its files open.
program recording
  use, intrinsic :: iso_c_binding, only: c_float, c_int
  use checks, only: argument
  use net_mod, only: net_model
  implicit none

  interface
    subroutine vanish(status) bind(c, name='_exit')
      import
      implicit none
      integer(c_int), value :: status
    end subroutine vanish
  end interface

  type(net_model) :: net
  real(c_float) :: x(4, 5), y(4, 5)
  character(500) :: message, numbers
  integer :: calls, every, call_number, stat

  numbers = argument(3)
  read(numbers, *) calls, every
  call net%load(argument(2))
  x = 1
  call net%predict(x, y)
  call net%record(argument(1), every=every)
  !$omp parallel do private(x, y, stat, message)
  do call_number = 1, calls
    x = call_number
    call net%predict(x, y, stat, message)
    if (stat /= 0) print '(a)', trim(message)
    if (any(nint(y) /= 2*call_number) .and. stat == 0) print '(a)', 'wrong'
  end do
  !$omp end parallel do
  flush(6)
  call vanish(0_c_int)
end program recording
