!> Arrays as simulations hold them, in whatever the default kinds are. Argument: doubler.
program any_array
  use checks, only: argument, check, check_refused
  use net_mod, only: net_model
  use same_mod, only: same_model
  use tensorbridge, only: tb_allocate, tb_deallocate
  implicit none (type, external)

  type :: cell
    integer :: tag = 5
    real :: value = 0, result = 0
  end type cell

  type(net_model) :: net, copy
  type(same_model) :: same
  type(cell) :: cells(4, 6)
  real, pointer, contiguous :: x(:, :), halo(:, :), q(:, :), state(:, :)
  character(300) :: message
  integer :: stat, i

  call tb_allocate(x, [4, 6], stat=stat)
  call check(stat == 0, 'stat is set')
  call tb_allocate(halo, [6, 14], lower=[0, 0])
  call tb_allocate(q, [6, 4])
  call tb_allocate(state, [8, 6])
  x = reshape([(i, i = 1, 24)], [4, 6])
  call net%load(argument(1), threads=1, independent_rows=.true., zero_copy=.false., stat=stat)
  call check(stat == 0, 'load')

  halo = -1
  call net%predict(x + 1, halo(1:4, 12:1:-2))
  call check(all(nint(halo(1:4, 12:1:-2)) == 2*nint(x) + 2), 'an expression in, and a reversed section out')
  call check(count(halo < 0) == size(halo) - 24, 'the rest is untouched')

  cells%value = x
  call net%predict(cells%value, cells%result)
  call check(all(nint(cells%result) == 2*nint(x) .and. cells%tag == 5), 'components')

  state(:4, :) = x
  call net%predict(state(:4, :), state(5:, :))
  call check(all(nint(state(5:, :)) == 2*nint(x) .and. nint(state(:4, :)) == nint(x)), 'interleaved sections')

  call same%load(argument(1))
  call same%predict(transpose(x), q)
  call check(all(nint(q) == 2*nint(transpose(x))), "Python's subscripts")
  call same%predict(x, q, stat=stat, errmsg=message)
  call check_refused(stat, message, "input 'x' has shape (4, 6), but the model has (:, 4)")
  call net%predict(q, x, stat=stat, errmsg=message)
  call check_refused(stat, message, "input 'x' has shape (6, 4), but the model has (4, :). Its axes are in the opposite")

  copy = net
  call net%close()
  call copy%predict(x, state(:4, :), stat=stat, errmsg=message)
  call check_refused(stat, message, 'another copy')
  call copy%close()
  call same%close()
  call tb_deallocate(x)
end program any_array
