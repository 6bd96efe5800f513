!> The growth of resident memory over a million calls of each entry on masked fields, one in ten refused, and over 500 saves.
program entries
  use, intrinsic :: iso_fortran_env, only: real64
  use measure, only: argument, resident_mib
  use rich_mod, only: rich_model
  implicit none

  character(*), parameter :: names(6) = [character(8) :: 'predict', 'tangent', 'adjoint', 'jacobian', 'train', 'backward']
  type(rich_model) :: net
  real(real64) :: a(2) = 0.5_real64, b(7, 2) = 0.25_real64, da(2), db(7, 2), y(8, 2) = 0, slopes(8, 7, 2), start
  logical :: wet(3) = [.true., .false., .true.]
  integer :: which, i

  call net%load(argument(1))
  call net%set_optimizer('adam', rate=1e-6_real64)
  call net%set_bounds(a_min=0)
  do which = 1, size(names)
    call run(20000)
    start = resident_mib()
    call run(1000000)
    print '(2a, f5.2, a)', trim(names(which)), ': a million calls add ', resident_mib() - start, ' MiB.'
  end do
  start = resident_mib()
  do i = 1, 500
    call net%save(trim(argument(1))//'.saved')
    call net%load(trim(argument(1))//'.saved')
    call net%train(a=a, b=b, y_target=y)
  end do
  print '(a, f5.2, a)', '500 saves and loads add ', resident_mib() - start, ' MiB.'

contains

  subroutine run(calls)
    integer, intent(in) :: calls
    integer :: i, stat
    logical :: wrong

    do i = 1, calls
      wrong = mod(i, 10) == 0
      associate (mask => wet(:merge(3, 2, wrong)))
        select case (names(which))
        case ('predict')
          call net%predict(a=a, b=b, y=y, where=mask, stat=stat)
        case ('tangent')
          call net%tangent(a=a, b=b, a_tl=a, b_tl=b, y_tl=y, where=mask, stat=stat)
        case ('adjoint')
          call net%adjoint(a=a, b=b, y_ad=y, a_ad=da, b_ad=db, where=mask, stat=stat)
        case ('jacobian')
          call net%jacobian(a=a, b=b, dy_db=slopes, where=mask, stat=stat)
        case ('train')
          call net%train(a=a, b=b, y_target=y, where=mask, stat=stat)
        case default
          call net%backward(a=a, b=b, y_ad=y, where=mask, stat=stat)
        end select
      end associate
      if (stat /= 0 .neqv. wrong) error stop 'the wrong calls were refused'
    end do
  end subroutine run
end program entries
