!> Owned tensors. Arguments: doubler, positives, no_inputs.
program tensors
  use, intrinsic :: iso_c_binding, only: c_associated, c_double, c_float, c_loc, c_ptr
  use checks, only: argument, check, check_refused
  use constant_mod, only: constant_model
  use net_mod, only: net_model
  use picks_mod, only: picks_model
  use tensorbridge, only: tb_stats, tb_tensor, tb_view, tb_view_read_only
  implicit none (type, external)

  type(net_model) :: net
  type(picks_model) :: picks
  type(constant_model) :: constant
  type(tb_tensor) :: twice, picked, clone, stale, levels
  type(tb_stats) :: stats
  type(c_ptr) :: dlpack, address
  real(c_float) :: x(4, 2) = reshape([1, -2, 3, -4, -5, -6, 7, -8], [4, 2])
  real(c_float), pointer :: rows(:, :), values(:)
  real(c_double), pointer :: wide(:)
  character(300) :: message
  integer :: stat

  call net%load(argument(1))
  call net%predict(x, twice)
  stats = net%stats()
  call check(stats%bytes_copied_out == 0, "the tensor holds the runtime's own buffer")
  call net%close()
  call tb_view(twice, rows)
  call check(all(twice%extents() == [4, 2]) .and. all(nint(rows) == 2*nint(x)), 'it outlives its model')

  call picks%load(argument(2), zero_copy=.true.)
  call picks%predict(x=twice, y=picked)
  call tb_view_read_only(picked, values)
  call check(size(values) == 3, 'a shape that depends on the data')
  call check(all(nint(values) == [2, 6, 14]), 'its values')
  call tb_view(picked, wide, stat=stat, errmsg=message)
  call check_refused(stat, message, 'float32 of shape (3), but the pointer is float64')

  call picked%clone(clone)
  address = c_loc(values)
  call picked%to_dlpack(dlpack)
  call picked%release(stat=stat, errmsg=message)
  call check_refused(stat, message, 'empty')
  call picked%from_dlpack(dlpack)
  call picked%to_legacy_dlpack(dlpack)
  call picked%from_legacy_dlpack(dlpack)
  call tb_view(picked, values)
  call check(c_associated(address, c_loc(values)), 'DLPack moves it without a copy')
  values = 0
  call tb_view(clone, values)
  call check(all(nint(values) == [2, 6, 14]), 'a clone has its own memory')

  stale = picked
  call picked%release()
  call tb_view(stale, values, stat=stat, errmsg=message)
  call check_refused(stat, message, 'another copy')
  call check(.not. associated(values), 'no pointer to freed memory')

  call constant%load(argument(3))
  call constant%predict(levels)
  call tb_view(levels, values)
  values = 0
  call constant%predict(levels)
  call tb_view(levels, values)
  call check(all(nint(values) == [1000, 850, 500]), "writing to a tensor does not change the model's constant")
end program tensors
