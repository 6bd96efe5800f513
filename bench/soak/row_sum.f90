!> What borrowing saves: the rise in peak memory from one call on 512 MiB.
program row_sum
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use grid_mod, only: grid_model
  use measure, only: argument, peak_mib
  use tensorbridge, only: tb_allocate
  implicit none (type, external)

  integer, parameter :: width = 1024, rows = 128*1024
  type(grid_model) :: net
  real(real32), pointer, contiguous :: x(:, :), sums(:, :)
  real(real64) :: before

  call net%load(argument(1))
  call tb_allocate(x, [width, rows])
  call tb_allocate(sums, [1, rows])
  x = 1
  before = peak_mib()
  call net%predict(x, sums)
  print '(/, a, f5.1, a, /)', 'Row sums of an aligned 512 MiB raise peak memory by', peak_mib() - before, ' MiB.'
  if (any(nint(sums) /= width)) error stop 'wrong sums'
end program row_sum
