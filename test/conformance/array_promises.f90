!> What holds for arrays as simulations keep them, on any back end.
module array_promises
  use, intrinsic :: iso_c_binding, only: c_double, c_float
  use checks, only: check, check_refused
  use pair_mod, only: pair_model
  use same_mod, only: same_model
  use tensorbridge, only: tb_allocate, tb_deallocate, tb_stats
  use twin_data, only: check_close, device, read_matrix, rows
  use twin_mod, only: twin_model
  implicit none (type, external)
  private

  public :: counts, sections, kinds_and_axes, batches, fixed_batch, refusals

  real(c_float), parameter :: mark = 77

contains

  subroutine counts(path, copies_out)
    character(*), intent(in) :: path
    logical, intent(in) :: copies_out
    type(twin_model) :: net
    type(tb_stats) :: stats
    real(c_float), pointer, contiguous :: x(:, :), y(:, :)

    call tb_allocate(x, [6, rows])
    call tb_allocate(y, [6, rows])
    x = read_matrix('x', 6)
    call net%load(path, zero_copy=.true.)
    call net%predict(x=x, y=y)
    call check_close(y, read_matrix('y', 6), 'y')
    call check(all(x == read_matrix('x', 6)), 'the input is unchanged')
    stats = net%stats()
    call check(stats%calls == 1 .and. stats%bytes_borrowed == 240 .and. stats%bytes_copied_in == 0, 'x is borrowed')
    call check(stats%bytes_copied_out == merge(240, 0, copies_out), 'y is copied as the manual says')

    ! The same memory with new values, and then other memory.
    x = read_matrix('y', 6)
    call net%predict(x=x, y=y)
    call check_close(y, read_matrix('y2', 6), 'a second result')
    y = read_matrix('x', 6)
    call net%predict(x=y, y=x)
    call check_close(x, read_matrix('y', 6), 'a result in another array')
    call net%close()
    call tb_deallocate(x)
    call tb_deallocate(y)
  end subroutine counts

  subroutine sections(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    real(c_float) :: x(0:7, 0:rows + 1), y(12, 0:rows + 1)
    real(c_float), pointer :: shifted(:, :)
    real(c_float), target :: flat(6 * rows + 1)

    call net%load(path, device=device())
    x = mark
    y = mark
    x(1:6, 1:rows) = read_matrix('x', 6)
    call net%predict(x=x(1:6, 1:rows), y=y(1:12:2, 1:rows))
    call check_close(y(1:12:2, 1:rows), read_matrix('y', 6), 'a strided output')
    call check(all(y(2:12:2, :) == mark) .and. all(y(:, [0, rows + 1]) == mark), 'the rest is untouched')
    call net%predict(x=x(1:6, rows:1:-1), y=y(7:12, rows:1:-1))
    call check_close(y(7:12, 1:rows), read_matrix('y', 6), 'a batch that runs backwards')

    shifted(1:6, 1:rows) => flat(2:)
    shifted = read_matrix('x', 6)
    call net%predict(x=shifted, y=shifted)
    call check_close(shifted, read_matrix('y', 6), 'a misaligned output over its own input')
    call net%close()
  end subroutine sections

  subroutine kinds_and_axes(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    type(same_model) :: columns
    real(c_double) :: wide(6, rows)
    real(c_float) :: x(rows, 6), y(rows, 6)

    call net%load(path, device=device())
    call net%predict(x=real(read_matrix('x', 6), c_double), y=wide)
    call check_close(real(wide, c_float), read_matrix('y', 6), 'a real64 result')
    call net%close()

    x = transpose(read_matrix('x', 6))
    call columns%load(path, device=device())
    call columns%predict(x=x, y=y)
    call check_close(transpose(y), read_matrix('y', 6), "a result with Python's subscripts")
    call columns%close()
  end subroutine kinds_and_axes

  !> Every batch from 0 up and down again, and one that runs in blocks.
  subroutine batches(path)
    character(*), intent(in) :: path
    integer, parameter :: repeats = 3001
    type(twin_model) :: net
    real(c_float) :: x(6, rows), y(6, rows), expected(6, rows)
    real(c_float), allocatable :: many(:, :)
    integer :: step, n

    x = read_matrix('x', 6)
    expected = read_matrix('y', 6)
    call net%load(path, device=device())
    do step = -rows, rows
      n = rows - abs(step)
      y = mark
      call net%predict(x=x(:, :n), y=y(:, :n))
      call check_close(y(:, :n), expected(:, :n), 'a part of the batch')
      call check(all(y(:, n + 1:) == mark), 'later columns are untouched')
    end do

    allocate(many(6, rows * repeats))
    call net%load(path, device=device(), independent_rows=.true.)
    call net%predict(x=reshape(spread(x, 3, repeats), shape(many)), y=many)
    call check_close(many, reshape(spread(expected, 3, repeats), shape(many)), 'a batch in blocks')
    call net%close()
  end subroutine batches

  subroutine fixed_batch(path)
    character(*), intent(in) :: path
    type(twin_model) :: net
    real(c_float) :: x(6, rows), y(6, rows), expected(6, rows)
    integer :: stat

    x = read_matrix('x', 6)
    expected = read_matrix('y', 6)
    call net%load(path, device=device())
    call net%predict(x=x(:, :4), y=y(:, :4))
    call check_close(y(:, :4), expected(:, :4), 'the fixed batch')
    call net%predict(x=x, y=y, stat=stat)
    call check(stat /= 0, 'another batch is refused')
    call net%load(path, device=device(), independent_rows=.true.)
    call net%predict(x=x, y=y)
    call check_close(y, expected, 'two blocks and a half')
    call net%close()
  end subroutine fixed_batch

  subroutine refusals(path, copies_out)
    character(*), intent(in) :: path
    logical, intent(in) :: copies_out
    type(pair_model) :: net
    type(tb_stats) :: stats
    real(c_float) :: wind(4, 3, rows), height(2, rows), drag(4, 3, rows), heat(2, rows)
    character(500) :: message
    integer :: stat, round

    wind = reshape(read_matrix('pair/wind', 12), shape(wind))
    height = read_matrix('pair/height', 2)
    call net%load(path, device=device())
    do round = 1, 2
      drag = mark
      heat = mark
      call net%predict(wind=wind, height=height, drag=drag, heat=heat(:, 2:), stat=stat, errmsg=message)
      call check_refused(stat, message, "'heat'")
      call net%predict(wind=wind, height=height, drag=drag(:, :, 2:), heat=heat, stat=stat, errmsg=message)
      call check_refused(stat, message, "'drag'")
      call net%predict(wind=wind(:3, :, :), height=height, drag=drag, heat=heat, stat=stat, errmsg=message)
      call check_refused(stat, message, "'wind'")
      call check(all(drag == mark) .and. all(heat == mark), 'a refused call changes no output')
      call net%predict(wind=wind, height=height(:, 3:), drag=drag, heat=heat, stat=stat, errmsg=message)
      call check(stat /= 0 .and. len_trim(message) > 0, 'batches that differ are an error')

      call net%predict(wind=wind, height=height, drag=drag, heat=heat)
      call check_close(reshape(drag, [12, rows]), read_matrix('pair/drag', 12), 'drag')
      call check_close(heat, read_matrix('pair/heat', 2), 'heat')
      stats = net%stats()
      call check(stats%calls == round .and. (stats%bytes_copied_out > 0 .eqv. copies_out), 'only good calls count')
    end do
    call net%close()
  end subroutine refusals
end module array_promises
