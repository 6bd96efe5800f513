!> An ensemble of Lorenz-96 rings that start alike, and part as a stochastic closure gives each its own noise. The result
!> has the same bits on any ranks and threads, and however often the run is restarted.
!> Usage: mpirun -n RANKS ensemble PLAN RESTART_FILE STEPS, which goes on from that file if it exists, and then writes it.
program ensemble
  use lorenz96_system, only: large_scale_tendency, sites, wp
  use mpi_f08, only: mpi_allreduce, mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_in_place, mpi_init_thread, &
    mpi_real4, mpi_sum, mpi_thread_funneled
  use stochastic_mod, only: stochastic_model
  implicit none

  integer, parameter :: members = 100, chunk = 8
  real(wp), parameter :: dt = 0.002_wp
  type(stochastic_model) :: net
  real(wp) :: x(sites, members), forcing(sites, members)
  character(4096) :: plan, restart_file, text
  integer :: ids(members), rank, ranks, provided, first, last, done, steps, step, i, j

  call mpi_init_thread(mpi_thread_funneled, provided)
  call mpi_comm_rank(mpi_comm_world, rank)
  call mpi_comm_size(mpi_comm_world, ranks)
  call get_command_argument(1, plan)
  call get_command_argument(2, restart_file)
  call get_command_argument(3, text)
  read(text, *) steps
  first = rank * members / ranks + 1
  last = (rank + 1) * members / ranks
  ids = [(i, i = 1, members)]

  call read_restart()
  call net%load(plan, seed=42, comm=mpi_comm_world%mpi_val)
  do step = done + 1, done + steps
    !$omp parallel do private(j) schedule(dynamic)
    do i = first, last, chunk
      j = min(i + chunk - 1, last)
      ! A member's noise depends on the seed, the step and its id, and not on who computes it.
      call net%predict(x=x(:, i:j), forcing=forcing(:, i:j), step=step, row_ids=ids(i:j))
    end do
    x(:, first:last) = x(:, first:last) + dt * (large_scale_tendency(x(:, first:last)) + forcing(:, first:last))
  end do
  call write_restart()
  call net%close()
  call mpi_finalize()

contains

  subroutine read_restart()
    integer :: unit, status

    done = 0
    x = spread([(real(i, wp), i = 1, sites)], 2, members)
    open(newunit=unit, file=restart_file, access='stream', action='read', status='old', iostat=status)
    if (status /= 0) return
    read(unit) done, x
    close(unit)
  end subroutine read_restart

  subroutine write_restart()
    integer :: unit

    x(:, :first - 1) = 0
    x(:, last + 1:) = 0
    call mpi_allreduce(mpi_in_place, x, size(x), mpi_real4, mpi_sum, mpi_comm_world)
    if (rank /= 0) return
    print '(a, i0, a, f9.5)', 'step ', done + steps, ', spread:', norm2(x(1, :) - sum(x(1, :)) / members) / sqrt(members - 1.0_wp)
    open(newunit=unit, file=restart_file, access='stream', action='write', status='replace')
    write(unit) done + steps, x
    close(unit)
  end subroutine write_restart
end program ensemble
