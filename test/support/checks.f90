!> Assertions for the Fortran test programs.
module checks
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none (type, external)
  private

  public :: check, check_refused, argument

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what

    if (condition) return
    write(error_unit, '(2a)') 'failed: ', what
    stop 1, quiet=.true.
  end subroutine check

  !> The call gave an error whose message holds `expected`.
  subroutine check_refused(stat, message, expected)
    integer, intent(in) :: stat
    character(*), intent(in) :: message, expected

    call check(stat /= 0, 'a call should have been refused with: '//expected)
    call check(index(message, expected) > 0, '"'//trim(message)//'" should say "'//expected//'"')
  end subroutine check_refused

  !> A command-line argument, padded with blanks as a namelist's would be.
  character(1000) function argument(position)
    integer, intent(in) :: position

    call get_command_argument(position, argument)
  end function argument
end module checks
