!> Tunes the closure while the model runs. This coarse model has a fault that the network was not trained for: too weak a
!> drive, and too much drag. Each rank steps its own members, and compares them with the next observation.
!> Usage: mpirun tune PLAN TUNED_PLAN PLOT
program tune
  use lorenz96_system, only: large_scale_tendency, members, resolved_run, sites, wp
  use mpi_f08, only: mpi_allreduce, mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_in_place, mpi_init, &
    mpi_real4, mpi_sum
  use svg_plot, only: add_panel, finish_plot, start_plot
  use tunable_mod, only: tunable_model
  implicit none

  integer, parameter :: duration = 2, steps = 400, frozen = 1, tuned = 2
  real(wp), parameter :: step = real(duration, wp) / steps
  type(tunable_model) :: nets(frozen:tuned)
  real(wp), allocatable :: observed(:, :, :), forcing(:, :), miss(:, :)
  real(wp) :: error(0:steps, frozen:tuned)
  character(4096) :: plan, tuned_plan, plot
  integer :: rank, ranks, first, last, i, run

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  call mpi_comm_size(mpi_comm_world, ranks)
  call get_command_argument(1, plan)
  call get_command_argument(2, tuned_plan)
  call get_command_argument(3, plot)
  first = rank * members / ranks + 1
  last = (rank + 1) * members / ranks
  allocate(observed(sites, members, 0:steps + 1), forcing(sites, first:last))
  call resolved_run(step, observed)

  call nets(frozen)%load(plan, comm=mpi_comm_world%mpi_val)
  call nets(tuned)%load(plan, comm=mpi_comm_world%mpi_val)
  call nets(tuned)%set_optimizer('adam', rate=2d-3)
  do i = 0, steps
    associate (x => observed(:, first:last, i))
      do run = frozen, tuned
        call nets(run)%predict(x=x, forcing=forcing)
        miss = x + step * (large_scale_tendency(x) - 4 - x / 2 + forcing) - observed(:, first:last, i + 1)
        error(i, run) = sum(miss**2)
      end do
      ! The loss is the mean of (miss / step)**2, and this is its derivative by the forcing, through the time step.
      call nets(tuned)%backward(x=x, forcing_ad=2 * miss / (step * sites * members))
    end associate
    call nets(tuned)%update()  ! on the sum of all ranks' gradients
  end do
  call nets(tuned)%save(tuned_plan)

  call mpi_allreduce(mpi_in_place, error, size(error), mpi_real4, mpi_sum, mpi_comm_world)
  error = sqrt(error / (sites * members)) / step
  if (rank == 0) call report()
  call nets(frozen)%close()
  call nets(tuned)%close()
  call mpi_finalize()

contains

  subroutine report()
    integer :: unit

    print '(a)', 'RMS error of the tendency     at first    at last'
    print '(a, t29, 2f11.2)', 'as it was trained', error([0, steps], frozen)
    print '(a, t29, 2f11.2)', 'tuned in the run', error([0, steps], tuned)
    call start_plot(trim(plot), [character(17) :: 'as it was trained', 'tuned in the run'], unit)
    call add_panel(unit, 1, 'RMS error of the tendency', duration, error)
    call finish_plot(unit)
    print '(4a)', 'Wrote ', trim(tuned_plan), ' and ', trim(plot)
  end subroutine report
end program tune
