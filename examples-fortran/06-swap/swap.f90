!> `load` on a loaded model swaps it, whatever the two formats are. If it fails, the old model stays.
!> Usage: swap MODEL...
program swap
  use closure_mod, only: closure_model
  implicit none (type, external)

  type(closure_model) :: net
  real :: x(8, 1) = reshape([1, 2, 3, 4, 5, 6, 7, 8], [8, 1]), forcing(8, 1)
  character(4096) :: path
  character(500) :: message
  integer :: i, stat

  do i = 1, command_argument_count()
    call get_command_argument(i, path)
    call net%load(path, stat=stat, errmsg=message)
    if (stat == 0) print '(2a)', 'loaded ', trim(path)
    if (stat /= 0) print '(2a)', 'kept the last model: ', trim(message)
    call net%predict(x=x, forcing=forcing)
    print '(8f9.4)', forcing
  end do
  call net%close()
end program swap
