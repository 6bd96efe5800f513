!> 4D-Var: finds the initial state whose forecast best fits noisy observations of the full two-scale system.
!> Each member of the ensemble is a problem of its own, and they run as one batch. Usage: assimilate PLAN PLOT
program assimilate
  use forecast_model, only: advance, advance_adjoint, dp, net, time_step
  use lorenz96_system, only: members, resolved_run, sites, wp
  use svg_plot, only: add_panel, finish_plot, start_plot
  implicit none (type, external)

  integer, parameter :: steps = 20, steps_between_observations = 5, iterations = 40
  real(dp), parameter :: guess_error = 3, observation_error = 0.5_dp

  real(wp) :: truth(sites, members, 0:steps)
  real(dp) :: observed(sites, members, 0:steps), guess(sites, members), x(sites, members)
  real(dp) :: mean_cost(0:iterations), error(0:iterations)
  character(4096) :: plan, plot
  integer :: iteration

  call get_command_argument(1, plan)
  call get_command_argument(2, plot)
  call net%load(plan)

  call resolved_run(real(time_step, wp), truth)
  observed = truth + observation_error * reshape(noise(size(truth), 1), shape(truth))
  guess = truth(:, :, 0) + guess_error * reshape(noise(size(guess), 2), shape(guess))

  call check_gradient()
  call minimise()
  call net%close()

  print '(a)', 'iteration      cost  RMS error of the initial state'
  print '(i9, 2f10.3)', (iteration, mean_cost(iteration), error(iteration), iteration = 0, iterations, 10)
  call write_plot()

contains

  !> Values of mean 0 and variance 1, which are the same with every compiler.
  function noise(count, stream) result(values)
    integer, intent(in) :: count, stream
    real(dp) :: values(count)
    integer :: i

    values = [(sqrt(2.0_dp) * sin(stream * real(i, dp)**1.7_dp), i = 1, count)]
  end function noise

  !> One run forwards for the cost, and one backwards for its gradient. The initial state itself is not observed.
  subroutine evaluate(start, cost, gradient)
    real(dp), intent(in) :: start(sites, members)
    real(dp), intent(out) :: cost(members), gradient(sites, members)
    real(dp) :: path(sites, members, 0:steps), misfit(sites, members)
    integer :: step

    path(:, :, 0) = start
    do step = 1, steps
      path(:, :, step) = advance(path(:, :, step - 1))
    end do
    cost = sum(((start - guess) / guess_error)**2, 1) / 2
    gradient = 0
    do step = steps, 1, -1
      if (mod(step, steps_between_observations) == 0) then
        misfit = (path(:, :, step) - observed(:, :, step)) / observation_error
        cost = cost + sum(misfit**2, 1) / 2
        gradient = gradient + misfit / observation_error
      end if
      gradient = advance_adjoint(path(:, :, step - 1), gradient)
    end do
    gradient = gradient + (start - guess) / guess_error**2
  end subroutine evaluate

  subroutine check_gradient()
    real(dp), parameter :: nudge = 1e-5_dp
    real(dp) :: above(members), below(members), gradient(sites, members), unused(sites, members)

    call evaluate(guess, above, gradient)
    gradient = gradient / sum(gradient**2)
    call evaluate(guess + nudge * gradient, above, unused)
    call evaluate(guess - nudge * gradient, below, unused)
    print '(a, f9.6)', "The cost's slope by differences, over that from the adjoint:", sum(above - below) / (2 * nudge)
  end subroutine check_gradient

  !> Steepest descent, with the step of Barzilai and Borwein. A step that does not lower the cost is cut.
  subroutine minimise()
    real(dp), dimension(sites, members) :: gradient, trial, trial_gradient
    real(dp), dimension(members) :: cost, trial_cost, length
    real(dp) :: moved(sites), curvature
    integer :: done, member

    x = guess
    length = 0.01_dp
    call evaluate(x, cost, gradient)
    do done = 0, iterations
      mean_cost(done) = sum(cost) / members
      error(done) = sqrt(sum((x - truth(:, :, 0))**2) / size(x))
      if (done == iterations) exit
      trial = x - spread(length, 1, sites) * gradient
      call evaluate(trial, trial_cost, trial_gradient)
      do member = 1, members
        if (trial_cost(member) < cost(member)) then
          moved = trial(:, member) - x(:, member)
          curvature = dot_product(moved, trial_gradient(:, member) - gradient(:, member))
          if (curvature > 0) length(member) = sum(moved**2) / curvature
          x(:, member) = trial(:, member)
          gradient(:, member) = trial_gradient(:, member)
          cost(member) = trial_cost(member)
        else
          length(member) = length(member) / 3
        end if
      end do
    end do
  end subroutine minimise

  subroutine write_plot()
    integer :: unit

    call start_plot(trim(plot), ['4D-Var'], unit)
    call add_panel(unit, 1, 'Cost, the mean over the members', iterations, spread(real(mean_cost, wp), 2, 1), 'iteration')
    call add_panel(unit, 2, 'RMS error of the initial state', iterations, spread(real(error, wp), 2, 1), 'iteration')
    call finish_plot(unit)
    print '(/, 2a)', 'Wrote ', trim(plot)
  end subroutine write_plot
end program assimilate
