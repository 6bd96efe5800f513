!> Fields, guards and the record, as a simulation uses them: fields FOLDER MIXER MESH FLAGS.
!> The mixer gives z = s x, and y(i) = s times a sum over x; see make_fields.py.
program fields
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_float
  use checks, only: argument, check, check_refused
  use mixer_mod, only: mixer_model
  use same_mod, only: same_model
  use mesh_mod, only: mesh_model
  use flags_mod, only: flags_model
  use tensorbridge, only: tb_stats
  implicit none

  integer, parameter :: nx = 5, ny = 4
  real(c_double), parameter :: mark = -999
  character(500) :: message
  integer :: stat

  call on_a_grid()
  call with_the_same_axes()
  call on_a_mesh()
  call with_logicals()

contains

  logical function same(a, b)
    real(c_double), intent(in) :: a(:), b(:)

    same = all(abs(a - b) <= 0)
  end function same

  subroutine on_a_grid()
    type(mixer_model) :: net
    type(tb_stats) :: counts
    real(c_double) :: top(7, 0:nx + 1, 0:ny + 1), rest(7, 2, nx, ny), y(5, nx, ny), z(7, 3, 0:nx + 1, ny), limits(14, 2)
    integer :: s(nx, ny), i, j
    logical :: wet(nx, ny), ok(nx, ny)

    top = reshape([(mod(i, 11), i = 1, size(top))], shape(top))
    rest = reshape([(mod(i, 7), i = 1, size(rest))], shape(rest))
    s = reshape([(i, i = 1, size(s))], shape(s))
    wet = mod(s, 3) /= 0
    top(:, 3, 1) = huge(mark)
    rest(6, 2, 4, 3) = 50.5
    y = mark
    z = mark
    limits = reshape([(20 + i, i = 1, size(limits))], shape(limits))
    call net%set_bounds(s_min=0, stat=stat, errmsg=message)
    call check_refused(stat, message, 'Call load first')
    call net%load(argument(2))
    call net%record(trim(argument(1))//'/grid', most=13)
    call net%set_bounds(rest_max=limits(1:13:2, :), top_min=minval(top(:, 1:2, 1), 2) - 11, s_min=1, s_max=100.0)
    call net%set_bounds(s_max='1', stat=stat, errmsg=message)
    call check_refused(stat, message, 'must be real or integer')

    call net%predict(top=top(:, 1:nx, 1:ny), rest=rest, s=s, y=y, z=z(:, :, 1:nx, :), where=wet, stat=stat, errmsg=message)
    call check_refused(stat, message, 'rest(6, 2, 4, 3) is 50.5, above its bound rest_max = 45.')
    call check(stat == 10 .and. all(y <= mark) .and. all(z <= mark), 'a refused call changes nothing')
    call net%predict(top=top(:, 1:nx, 1:ny), rest=rest, s=s, y=y, z=z(:, :, 1:nx, :), where=wet(:, 2:), stat=stat, errmsg=message)
    call check_refused(stat, message, "the mask 'where' has shape (5, 3), but the model and the other arguments need (5, 4)")

    call net%predict(top=top(:, 1:nx, 1:ny), rest=rest, s=s, y=y, z=z(:, :, 1:nx, :), where=wet, valid=ok)
    wet(4, 3) = .false.
    call check(logical(all(ok .eqv. wet)), 'the outlier is flagged')
    counts = net%stats()
    call check(counts%rows_skipped == 6 .and. counts%rows_rejected == 1, 'rows are counted')
    call check(all(z(:, :, 0, :) <= mark) .and. all(z(:, :, nx + 1, :) <= mark), 'halos are left alone')
    do j = 1, ny
      do i = 1, nx
        if (ok(i, j)) then
          call check(same([z(:, :, i, j)], s(i, j)*[top(:, i, j), rest(:, :, i, j)]), 'a cell has its own result')
          call net%predict(top=top(:, i, j), rest=rest(:, :, i, j), s=s(i, j), y=limits(:5, 1), z=z(:, :, 0, 1))
          call check(same(limits(:5, 1), y(:, i, j)), 'one cell alone gives the same')
        else
          call check(all(y(:, i, j) <= mark) .and. all(z(:, :, i, j) <= mark), 'another is left alone')
        end if
      end do
    end do
    call net%predict(top=top(:, 1:0, 1:ny), rest=rest(:, :, :0, :), s=s(:0, :), y=y(:, :0, :), z=z(:, :, 1:0, :))
    call net%load(argument(2))
    call net%predict(top=top(:, 4, 3), rest=rest(:, :, 4, 3), s=s(4, 3), y=y(:, 4, 3), z=z(:, :, 4, 3), valid=ok(4, 3))
    call check(.not. ok(4, 3), 'bounds last through a load')
    call net%close()
  end subroutine on_a_grid

  subroutine with_the_same_axes()
    type(same_model) :: net
    real(c_float) :: a(nx, ny, 3), b(nx, ny, 3, 6), s(nx, ny), y(nx, ny, 5)
    real(c_double) :: z(nx, ny, 3, 7)
    integer :: i, k

    a = reshape([(mod(i, 11), i = 1, size(a))], shape(a))
    b = reshape([(mod(i, 13), i = 1, size(b))], shape(b))
    s = reshape([(i, i = 1, size(s))], shape(s))
    call net%load(argument(2))
    call net%predict(a=a, b=b, s=s, y=y, z=z)
    do k = 1, 3
      call check(same([z(:, :, k, 1)], [real(c_double) :: s*a(:, :, k)]), 'the first feature')
      call check(same([z(:, :, k, 7)], [real(c_double) :: s*b(:, :, k, 6)]), 'the last feature')
    end do
    call net%set_bounds(a_min=[0, 0, 0])
    a(2, 4, 3) = -0.1
    call net%predict(a=a, b=b, s=s, y=y, z=z, stat=stat, errmsg=message)
    call check_refused(stat, message, 'a(2, 4, 3) is -0.1, below its bound a_min = 0.')
    call net%close()
  end subroutine with_the_same_axes

  subroutine on_a_mesh()
    type(mesh_model) :: net
    real(c_double) :: ends(3, 2)
    integer :: edges(3, 2), powers(3, 2)

    edges = reshape([1, 2, 3, 2, 3, 1], [3, 2])
    call net%load(argument(3))
    call net%predict(values=[10.0_c_double, 20.0_c_double, 30.0_c_double], edges=edges, ends=ends, powers=powers)
    call check(all(nint(ends) == 10*edges) .and. all(powers == (edges - 1)**4), 'indices count from 1')
    edges(3, 2) = 0
    call net%predict(values=ends(:, 1) + 0, edges=edges, ends=ends, powers=powers, stat=stat, errmsg=message)
    call check_refused(stat, message, 'edges(3, 2) is 0, but an index counts from 1')
    call net%close()
  end subroutine on_a_mesh

  subroutine with_logicals()
    type(flags_model) :: net
    logical :: flag(3)
    logical(c_bool) :: flipped(3)
    real(c_float) :: number(3)

    flag = [.true., .false., .true.]
    call net%load(argument(4))
    call net%predict(flag=flag, number=number, flipped=flipped)
    call check(logical(all(nint(number) == [1, 0, 1]) .and. all(flipped .neqv. flag)), 'default logicals pass')
    call net%close()
  end subroutine with_logicals
end program fields
