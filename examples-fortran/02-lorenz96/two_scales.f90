!> Forecasts the large scales of Lorenz-96 with a network in place of the small ones, and compares with the full system.
!> Usage: two_scales SAVED_MODEL PLAN PLOT
program two_scales
  use, intrinsic :: iso_fortran_env, only: int64
  use closure_mod, only: closure_model
  use lorenz96_system, only: large_scale_tendency, members, resolved_run, sites, stage_fraction, stage_weight, wp
  use svg_plot, only: add_panel, finish_plot, start_plot
  use tensorbridge, only: tb_allocate, tb_deallocate, tb_stats
  implicit none (type, external)

  integer, parameter :: duration = 2, steps = 200
  real(wp), parameter :: step = real(duration, wp) / steps
  integer, parameter :: resolved = 1, unforced = 2, tensorflow = 3, native = 4
  character(*), parameter :: labels(4) = [character(24) :: &
    'resolved run', 'without the network', 'network on TensorFlow', 'network on native engine']

  type(closure_model) :: net
  type(tb_stats) :: stats(tensorflow:native)
  real(wp), allocatable :: history(:, :, :, :)
  real(wp) :: error(0:steps, size(labels)), seconds(size(labels))
  character(4096) :: models(tensorflow:native), plot
  integer :: run

  call get_command_argument(1, models(tensorflow))
  call get_command_argument(2, models(native))
  call get_command_argument(3, plot)
  allocate(history(sites, members, 0:steps, size(labels)))

  call resolved_run(step, history(:, :, :, resolved))
  call forecast(.false., history(:, :, :, unforced), seconds(unforced))
  do run = tensorflow, native
    call net%load(models(run), zero_copy=.true.)
    call forecast(.true., history(:, :, :, run), seconds(run))
    stats(run) = net%stats()
  end do
  call net%close()

  do run = 1, size(labels)
    error(:, run) = sqrt(sum(sum((history(:, :, :, run) - history(:, :, :, resolved))**2, 1), 1) / (sites * members))
  end do
  call print_table()
  call write_plot()

contains

  !> Starts from the resolved run's large scales, and takes steps ten times as long.
  subroutine forecast(with_network, x, network_seconds)
    logical, intent(in) :: with_network
    real(wp), intent(out) :: x(:, :, 0:), network_seconds
    real(wp), pointer, contiguous :: trial(:, :)
    real(wp) :: forcing(sites, members), slope(sites, members)
    integer(int64) :: start, finish, rate
    integer :: i, stage

    ! TensorFlow borrows an array only if it is aligned.
    call tb_allocate(trial, [sites, members])
    x(:, :, 0) = history(:, :, 0, resolved)
    forcing = 0
    slope = 0
    network_seconds = 0
    do i = 1, steps
      x(:, :, i) = x(:, :, i - 1)
      do stage = 1, 4
        trial = x(:, :, i - 1) + step * stage_fraction(stage) * slope
        call system_clock(start)
        if (with_network) call net%predict(x=trial, forcing=forcing)
        call system_clock(finish, rate)
        ! A runtime optimises the network during the first call, which is left out of the time.
        if (i > 1 .or. stage > 1) network_seconds = network_seconds + real(finish - start, wp) / real(rate, wp)
        slope = large_scale_tendency(trial) + forcing
        x(:, :, i) = x(:, :, i) + step * stage_weight(stage) * slope
      end do
    end do
    call tb_deallocate(trial)
  end subroutine forecast

  subroutine print_table()
    integer, parameter :: shown(3) = [steps / 8, steps / 4, steps / 2]
    integer :: i

    print '(/, a, i0, a, /)', 'Two-scale Lorenz-96: ', members, ' forecasts of the large scales, against the resolved run'
    print '(24x, a21, a15, a14)', 'RMS error at time', 'microseconds', 'bytes'
    print '(24x, 3f7.2, a15, a14)', shown * step, 'for a call', 'copied in'
    print '(a, 3f7.2)', labels(unforced), error(shown, unforced)
    do i = tensorflow, native
      print '(a, 3f7.2, f15.1, i14)', labels(i), error(shown, i), &
        1e6_wp * seconds(i) / real(stats(i)%calls - 1, wp), stats(i)%bytes_copied_in
    end do
  end subroutine print_table

  subroutine write_plot()
    integer :: unit

    call start_plot(trim(plot), labels, unit)
    call add_panel(unit, 1, 'One large-scale variable in the first forecast', duration, history(1, 1, :, :))
    call add_panel(unit, 2, 'RMS error over all forecasts', duration, error)
    call finish_plot(unit)
    print '(/, 2a)', 'Wrote ', trim(plot)
  end subroutine write_plot
end program two_scales
