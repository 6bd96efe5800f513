!> TensorFlow borrows an input only if it is aligned to 64 bytes, which a large array from `allocate` seldom is.
program zero_copy
  use closure_mod, only: closure_model
  use tensorbridge, only: tb_allocate, tb_deallocate, tb_stats
  implicit none (type, external)

  integer, parameter :: columns = 100000
  type(closure_model) :: net
  real, allocatable :: plain(:, :), forcing(:, :)
  real, pointer, contiguous :: aligned(:, :)
  character(500) :: message
  integer :: stat

  allocate(forcing(8, columns))

  ! The slow way is right, but each call copies the input.
  allocate(plain(8, columns))
  plain = 1
  call net%load('models/lorenz96')
  call net%predict(x=plain, forcing=forcing)
  call report('allocate:', net%stats())

  ! The fast way. With zero_copy, a copy would be an error, so that a later change cannot bring one back unseen.
  call tb_allocate(aligned, [8, columns])
  aligned = 1
  call net%load('models/lorenz96', zero_copy=.true.)
  call net%predict(x=aligned, forcing=forcing)
  call report('tb_allocate:', net%stats())

  call net%predict(x=plain, forcing=forcing, stat=stat, errmsg=message)
  if (stat /= 0) print '(2a)', 'zero_copy refuses the first array: ', trim(message)

  call tb_deallocate(aligned)
  call net%close()

contains

  subroutine report(way, stats)
    character(*), intent(in) :: way
    type(tb_stats), intent(in) :: stats

    print '(a, t14, i8, a, i8, a)', way, stats%bytes_borrowed, ' bytes borrowed,', stats%bytes_copied_in, ' copied in'
  end subroutine report
end program zero_copy
