!> What holds for owned tensors and for swaps, on any back end and between them.
module ownership_promises
  use, intrinsic :: iso_c_binding, only: c_associated, c_float, c_loc, c_ptr
  use checks, only: check, check_refused
  use tensorbridge, only: tb_stats, tb_tensor, tb_view
  use twin_data, only: check_close, device, read_matrix, rows
  use twin_mod, only: twin_model
  implicit none (type, external)
  private

  public :: owned_output, failed_swap, swaps, chains

contains

  subroutine owned_output(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    type(tb_tensor) :: first, second, adopted
    type(tb_stats) :: stats
    real(c_float), pointer :: y(:, :), again(:, :)
    type(c_ptr) :: managed
    integer :: stat

    call net%load(path)
    call net%predict(x=read_matrix('x', 6), y=first)
    call net%predict(x=read_matrix('y', 6), y=second)
    stats = net%stats()
    call check(stats%bytes_copied_out == 0, 'an owned output is not copied')
    call net%close()
    call tb_view(second, y)
    call check_close(y, read_matrix('y2', 6), 'the second tensor, after close')
    call second%release()
    call tb_view(first, y)
    call check_close(y, read_matrix('y', 6), 'the first tensor, after another call and close')

    call first%to_dlpack(managed)
    call adopted%from_dlpack(managed)
    call tb_view(adopted, again)
    call check(c_associated(c_loc(again(1, 1)), c_loc(y(1, 1))), 'DLPack passes the same memory')
    call check_close(again, read_matrix('y', 6), 'the tensor that came through DLPack')
    call adopted%release()
    call tb_view(first, y, stat=stat)
    call check(stat /= 0, 'a tensor that was handed over is gone')
  end subroutine owned_output

  !> `others` are a model with another signature, and a damaged one.
  subroutine failed_swap(path, others)
    character(*), intent(in) :: path, others(:)
    type(twin_model) :: net
    real(c_float) :: y(6, rows)
    character(2000) :: message
    integer :: stat, i

    call net%load(path, device=device())
    do i = 1, size(others)
      call net%load(others(i), device=device(), stat=stat, errmsg=message)
      call check_refused(stat, message, trim(others(i)))
      call net%predict(x=read_matrix('x', 6), y=y)
      call check_close(y, read_matrix('y', 6), 'the old model')
    end do
    call net%close()
  end subroutine failed_swap

  !> Swaps from the first model to each of another network, and back.
  subroutine swaps(path, guarded_paths)
    character(*), intent(in) :: path, guarded_paths(:)
    type(twin_model) :: net
    real(c_float) :: y(6, rows)
    integer :: i

    do i = 1, size(guarded_paths)
      call net%load(path)
      call net%predict(x=read_matrix('x', 6), y=y)
      call check_close(y, read_matrix('y', 6), trim(path))
      call net%load(guarded_paths(i))
      call net%predict(x=read_matrix('guarded/x', 6), y=y)
      call check_close(y, read_matrix('guarded/y', 6), trim(guarded_paths(i)))
    end do
    call net%close()
  end subroutine swaps

  !> Each model's owned output feeds each model.
  subroutine chains(paths)
    character(*), intent(in) :: paths(:)
    type(twin_model) :: source, sink
    type(tb_tensor) :: between
    type(tb_stats) :: stats
    real(c_float) :: y(6, rows)
    integer :: from, to

    do from = 1, size(paths)
      call source%load(paths(from))
      call source%predict(x=read_matrix('x', 6), y=between)
      do to = 1, size(paths)
        call sink%load(paths(to), zero_copy=.true.)
        call sink%predict(x=between, y=y)
        call check_close(y, read_matrix('y2', 6), trim(paths(from))//' into '//trim(paths(to)))
        stats = sink%stats()
        call check(stats%bytes_borrowed == 240 .and. stats%bytes_copied_in == 0, 'the tensor is borrowed')
      end do
    end do
    call between%release()
    call source%close()
    call sink%close()
  end subroutine chains
end module ownership_promises
