!> Reports failures as `allocate` does: through `stat` and `errmsg` if the caller gave them, and otherwise by stopping.
module tensorbridge_errors
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int, c_int8_t, c_int16_t, c_int32_t, c_int64_t
  use tensorbridge_c, only: c_error_message, c_strlen
  implicit none
  private

  public :: report, tb_get_message, tb_stop

contains

  !> `stat` is an integer of any kind, because the caller's default kind need not be this library's.
  recursive subroutine report(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. present(stat)) then
      if (status /= 0) call tb_stop()
      return
    end if
    select type (stat)
    type is (integer(c_int8_t))
      stat = int(status, c_int8_t)
    type is (integer(c_int16_t))
      stat = int(status, c_int16_t)
    type is (integer(c_int32_t))
      stat = status
    type is (integer(c_int64_t))
      stat = status
    class default
      error stop 'tensorbridge: stat must be an integer'
    end select
    if (status /= 0) call tb_get_message(errmsg)
  end subroutine report

  !> Gives the calling thread's last failure. It is not a function, as gfortran keeps the length of such a result in
  !> a static variable, which threads would share.
  recursive subroutine tb_get_message(errmsg)
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), pointer :: message(:)

    if (.not. present(errmsg)) return
    call c_f_pointer(c_error_message(), message, [c_strlen(c_error_message())])
    errmsg = transfer(message, repeat(' ', size(message)))
  end subroutine tb_get_message

  recursive subroutine tb_stop()
    character(2048) :: message

    call tb_get_message(message)
    error stop 'tensorbridge: '//trim(message)
  end subroutine tb_stop
end module tensorbridge_errors
