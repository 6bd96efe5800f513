!> Must work whatever kinds and layouts the compiler's flags choose: awkward_flags LINE, where y = x(1) + 2 x(2).
program awkward_flags
  use tensorbridge, only: tb_allocate, tb_deallocate, tb_stats
  use checks, only: argument, check, check_refused
  use guarded_mod, only: guarded_model
  use plain_mod, only: plain_model
  implicit none

  type(plain_model) :: plain(2)
  type(guarded_model) :: guarded
  type(tb_stats) :: stats
  real, pointer, contiguous :: x(:, :)
  real :: y(1, 3)
  double precision :: wide(1, 3)
  logical :: ok(3)
  character(300) :: message
  integer :: stat

  call tb_allocate(x, [2, 3])
  x = reshape([1, 2, 3, 4, 5, 60], [2, 3])
  call plain(1)%load(argument(1), threads=1, seed=3, device='cpu')
  call plain(2)%load(argument(1), independent_rows=.true.)
  call plain(1)%predict(x, y)
  call plain(2)%predict(dble(x), wide)
  call check(all(y(1, :) == [5, 11, 125]) .and. all(wide == y), 'both kinds')
  call plain(2)%predict(x(:1, :), y, stat, message)
  call check_refused(stat, message, "'x'")
  stats = plain(2)%stats()
  call check(stats%calls == 1, 'the count of calls')

  call guarded%load(argument(1))
  call guarded%set_bounds(x_max=[9.0, 8.0], second_min=[5.5], stat=stat)
  call check(stat == 0, 'the bounds')
  y = -1
  call guarded%predict(x=x, second=y, valid=ok)
  call check(all(ok .eqv. [.false., .true., .false.]) .and. all(y(1, :) == [-1, 11, -1]), 'the guards')
  call guarded%close()
  call tb_deallocate(x)
end program awkward_flags
