!> Uses every Fortran name of release 0.1. Arguments: the folder of the arrays, a plan, and another model of that network.
program caller
  use, intrinsic :: iso_c_binding, only: c_int8_t, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use checks, only: argument, check
  use pair_mod, only: pair_model
  use same_mod, only: same_model
  use tensorbridge, only: tb_allocate, tb_deallocate, tb_stats, tb_tensor, tb_view, tb_view_read_only
  implicit none (type, external)

  integer, parameter :: rows = 10
  real(real32) :: wind(4, 3, rows), height(2, rows), right_drag(4, 3, rows), right_heat(2, rows)
  type(pair_model) :: net
  character(200) :: message
  integer :: stat

  wind = reshape(stored('wind', size(wind)), shape(wind))
  height = reshape(stored('height', size(height)), shape(height))
  right_drag = reshape(stored('drag', size(right_drag)), shape(right_drag))
  right_heat = reshape(stored('heat', size(right_heat)), shape(right_heat))

  call net%load(path=argument(3), threads=1, independent_rows=.true., zero_copy=.true., stat=stat, errmsg=message)
  call check(stat == 0, 'load')
  call use_aligned_arrays()
  call net%load(bytes=content(argument(2)), threads=1, independent_rows=.false., zero_copy=.false., stat=stat, errmsg=message)
  call check(stat == 0, 'load from memory')
  call use_tensors()
  call net%close()
  call use_same_axes()

contains

  subroutine use_aligned_arrays()
    real(real32), pointer, contiguous :: u(:, :, :), z(:, :)
    real(real32) :: drag(4, 3, rows), heat(2, rows)
    type(tb_stats) :: stats

    call tb_allocate(x=u, extents=[4, 3, rows], lower=[0, 0, 1], stat=stat, errmsg=message)
    call tb_allocate(z, shape(height, int64))
    u = wind
    z = height
    call net%predict(wind=u, height=z, drag=drag, heat=heat, stat=stat, errmsg=message)
    call check(stat == 0 .and. all(abs(drag - right_drag) < 1e-5) .and. all(abs(heat - right_heat) < 1e-5), 'predict')
    stats = net%stats(stat=stat, errmsg=message)
    call check(stats%calls == 1 .and. stats%bytes_borrowed == 4*(size(u) + size(z)) .and. stats%bytes_copied_in == 0, 'stats')
    call check(stats%bytes_copied_out <= 4*(size(drag) + size(heat)) .and. stats%arena_bytes >= 0, 'more stats')
    call net%predict(z, u(:, 0:1, :), drag, heat, stat)
    call check(stat == 6, 'the code for a wrong shape')
    call tb_deallocate(x=u, stat=stat, errmsg=message)
    call tb_deallocate(z)
  end subroutine use_aligned_arrays

  subroutine use_tensors()
    type(tb_tensor) :: drag, heat, copy
    real(real32), pointer :: view(:, :)
    type(c_ptr) :: dlpack

    call net%predict(height=height, wind=wind, drag=drag, heat=heat)
    call check(all(drag%extents(stat=stat, errmsg=message) == shape(right_drag)), 'extents')
    call heat%clone(copy=copy, stat=stat, errmsg=message)
    call copy%to_dlpack(dlpack=dlpack, stat=stat, errmsg=message)
    call copy%from_dlpack(dlpack=dlpack, stat=stat, errmsg=message)
    call copy%to_legacy_dlpack(dlpack=dlpack, stat=stat, errmsg=message)
    call copy%from_legacy_dlpack(dlpack=dlpack, stat=stat, errmsg=message)
    call tb_view(tensor=copy, x=view, stat=stat, errmsg=message)
    call check(all(abs(view - right_heat) < 1e-5), 'a clone that went through DLPack')
    call tb_view_read_only(tensor=heat, x=view, stat=stat, errmsg=message)
    call check(all(abs(view - right_heat) < 1e-5), 'a view')
    call copy%release(stat=stat, errmsg=message)
    call drag%release()
    call heat%release()
  end subroutine use_tensors

  subroutine use_same_axes()
    type(same_model) :: same
    real(real64) :: u(rows, 3, 4), drag(rows, 3, 4), heat(rows, 2)

    u = reshape(wind, shape(u), order=[3, 2, 1])
    call same%load(argument(2))
    call same%predict(wind=u, z=real(transpose(height), real64), drag=drag, heat=heat)
    call check(all(abs(heat - transpose(right_heat)) < 1e-5), "real64 in Python's axis order")
    call same%close()
  end subroutine use_same_axes

  function stored(name, count) result(values)
    character(*), intent(in) :: name
    integer, intent(in) :: count
    real(real32) :: values(count)
    integer, parameter :: header_bytes = 128

    associate (bytes => content(trim(argument(1))//'/'//name//'.npy'))
      values = transfer(bytes(header_bytes + 1:), values, count)
    end associate
  end function stored

  function content(path) result(bytes)
    character(*), intent(in) :: path
    integer(c_int8_t), allocatable :: bytes(:)
    integer :: unit, count

    open(newunit=unit, file=path, access='stream', action='read')
    inquire(unit, size=count)
    allocate(bytes(count))
    read(unit) bytes
    close(unit)
  end function content
end program caller
