!> Threads share one loaded model. Load it before the parallel region, and close it after.
!> Usage: openmp MODEL
program openmp
  use closure_mod, only: closure_model
  use tensorbridge, only: tb_stats
  implicit none (type, external)

  integer, parameter :: chunk_size = 16, chunks = 100
  type(closure_model) :: net
  type(tb_stats) :: stats
  real :: x(8, chunk_size * chunks), forcing(8, chunk_size * chunks), in_one_call(8, chunk_size * chunks)
  character(4096) :: path
  integer :: first

  call random_number(x)
  call get_command_argument(1, path)
  call net%load(path)

  !$omp parallel do num_threads(4)
  do first = 1, size(x, 2), chunk_size
    call net%predict(x=x(:, first:first + chunk_size - 1), forcing=forcing(:, first:first + chunk_size - 1))
  end do
  !$omp end parallel do

  stats = net%stats()
  call net%predict(x=x, forcing=in_one_call)
  call net%close()
  print '(i0, a, es8.1)', stats%calls, ' calls from 4 threads; largest difference from one large call:', &
    maxval(abs(forcing - in_one_call))
end program openmp
