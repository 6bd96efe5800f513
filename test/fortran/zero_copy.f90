!> What is borrowed, what is copied, and what the counts say. Arguments: doubler, remembers.
program zero_copy
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int64_t, c_intptr_t, c_loc
  use checks, only: argument, check, check_refused
  use net_mod, only: net_model
  use tensorbridge, only: tb_allocate, tb_deallocate, tb_stats
  implicit none (type, external)

  type(net_model) :: net
  type(tb_stats) :: stats
  real(c_float), pointer, contiguous :: x(:, :), flat(:), shifted(:, :), alias(:, :)
  real(c_float) :: y(4, 16)
  character(300) :: message
  integer :: stat, step

  call tb_allocate(x, [4, 16], lower=[0, -3])
  call check(all(lbound(x) == [0, -3]) .and. all(shape(x) == [4, 16]), 'bounds')
  call check(mod(transfer(c_loc(x), 0_c_intptr_t), 64_c_intptr_t) == 0, 'alignment')
  call tb_allocate(flat, [65_c_int64_t], stat=stat)
  shifted(1:4, 1:16) => flat(2:)
  call random_number(x)
  shifted = x

  call net%load(argument(1))
  call net%predict(x=x, y=y)
  call check(all(abs(y - 2*x) <= 0), 'borrowed result')
  stats = net%stats()
  call check(stats%calls == 1 .and. stats%bytes_borrowed == 256 .and. stats%bytes_copied_in == 0, 'borrowed counts')
  call check(stats%bytes_copied_out == 256 .and. stats%arena_bytes == 0, 'one copy out, and no arena')
  y = 0
  call net%predict(shifted, y)
  call check(all(abs(y - 2*x) <= 0), 'staged result')
  stats = net%stats()
  call check(stats%bytes_borrowed == 256 .and. stats%bytes_copied_in == 256 .and. stats%arena_bytes == 256, 'staged counts')

  call net%load(argument(1), zero_copy=.true., threads=0)
  call net%predict(x, y)
  y = 7
  call net%predict(shifted, y, stat=stat, errmsg=message)
  call check_refused(stat, message, "input 'x' would be copied: it is not aligned")
  call net%predict(x(:, ::2), y(:, :8), stat=stat, errmsg=message)
  call check_refused(stat, message, 'not contiguous')
  call predict_in_real64()
  call check(all(abs(y - 7) <= 0), 'refused calls leave the output')

  ! This model keeps its input, and returns the change since the last call.
  call net%load(argument(2))
  do step = 1, 3
    x = 10.0_c_float*real(step, c_float)
    call net%predict(x, y)
    call check(all(abs(y - 10) <= 0), 'a model with state has its own copy')
  end do
  stats = net%stats()
  call check(stats%bytes_borrowed == 0 .and. stats%bytes_copied_in == 3*256, 'and that copy is counted')
  call net%load(argument(2), zero_copy=.true.)
  call net%predict(x, y, stat=stat, errmsg=message)
  call check_refused(stat, message, 'can keep its input')
  call net%close()
  call net%close()
  stats = net%stats()
  call check(stats%arena_bytes == 0, 'nothing is held after close')

  alias => x
  call tb_deallocate(x)
  call check(.not. associated(x), 'nullified')
  call tb_deallocate(alias, stat=stat, errmsg=message)
  call check_refused(stat, message, 'freed already')
  call tb_allocate(x, [4], stat=stat, errmsg=message)
  call check_refused(stat, message, 'one extent')
  call tb_allocate(x, [huge(1), huge(1)], stat=stat, errmsg=message)
  call check_refused(stat, message, 'no memory')
  call allocate_empty()
  call tb_deallocate(flat)

contains

  subroutine predict_in_real64()
    real(c_double) :: wide(4, 16)

    call net%predict(real(x, c_double), wide, stat=stat, errmsg=message)
    call check_refused(stat, message, 'real kind')
  end subroutine predict_in_real64

  !> An absent `stat` is passed on, as a wrapper would.
  subroutine allocate_empty(absent)
    integer, intent(out), optional :: absent

    call tb_allocate(x, [4, 0], stat=absent)
    call tb_deallocate(x, stat=absent)
  end subroutine allocate_empty
end program zero_copy
