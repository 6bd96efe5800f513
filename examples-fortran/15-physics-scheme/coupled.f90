!> Runs the atmosphere with the network in place of its convection. Columns unlike the training data get the physics.
!> Usage: coupled DAY, which goes on to that day from restart.bin, if there is one, and then writes it.
program coupled
  use atmosphere, only: advance, days, nx, ny, nz, start, steps_a_day, wp
  use convection, only: convect
  use scheme_mod, only: scheme_model
  use svg_plot, only: add_panel, finish_plot, start_plot
  use, intrinsic :: iso_fortran_env, only: real32
  implicit none

  integer, parameter :: steps = days * steps_a_day
  type(scheme_model) :: net
  real(wp), dimension(nx, ny, nz) :: T, q, heating, moistening
  real(wp) :: rain(nx, ny), mean_rain(steps) = 0, fallen_back(steps) = 0
  logical :: ok(nx, ny)
  character(16) :: text
  integer :: done, last_day, step, i, j

  call get_command_argument(1, text)
  read(text, *) last_day
  call read_restart()
  call net%load('scheme.tbm')
  do step = done + 1, min(last_day, days) * steps_a_day
    call net%predict(T=T, q=q, heating=heating, moistening=moistening, rain=rain, valid=ok)
    do concurrent (i = 1:nx, j = 1:ny, .not. ok(i, j))
      call convect(T(i, j, :), q(i, j, :), heating(i, j, :), moistening(i, j, :), rain(i, j))
    end do
    call advance(step, T, q, heating, moistening)
    mean_rain(step) = sum(rain) / size(rain)
    fallen_back(step) = 100.0_wp * count(.not. ok) / size(ok)
    done = step
  end do
  print '(a, i0, a)', 'Stopped on day ', done / steps_a_day, '.'
  print '(a)', net%rejections()
  call net%close()
  call write_restart()
  if (done == steps) call report()

contains

  subroutine read_restart()
    integer :: unit, status

    done = 0
    call start(T, q)
    open(newunit=unit, file='restart.bin', access='stream', action='read', status='old', iostat=status)
    if (status /= 0) return
    read(unit) done, T, q, mean_rain, fallen_back
    close(unit)
  end subroutine read_restart

  !> The network needs nothing here.
  subroutine write_restart()
    integer :: unit

    open(newunit=unit, file='restart.bin', access='stream', action='write', status='replace')
    write(unit) done, T, q, mean_rain, fallen_back
    close(unit)
  end subroutine write_restart

  subroutine report()
    integer, parameter :: every = 6
    real(wp) :: reference(steps)
    integer :: unit

    open(newunit=unit, file='reference.bin', access='stream', action='read', status='old')
    read(unit) reference
    close(unit)
    print '(a, f6.2, a)', 'Largest error of the mean rain:', maxval(abs(mean_rain - reference)), ' mm/day'
    print '(a, f6.1, a, f6.1, a)', 'Columns for the physics, at most:', maxval(fallen_back(:steps / 2)), &
      '% before the heat wave, and', maxval(fallen_back), '% in it'
    call start_plot('rain.svg', [character(32) :: 'physics alone', 'network, with fallback'], unit, first_line=3)
    call add_panel(unit, 1, 'Mean rain, mm/day', days, &
      real(reshape([reference(::every), mean_rain(::every)], [steps / every, 2]), real32), 'day', first_line=3)
    call add_panel(unit, 2, 'Columns that fall back to the physics, %', days, &
      real(reshape(fallen_back(::every), [steps / every, 1]), real32), 'day', first_line=4)
    call finish_plot(unit)
  end subroutine report
end program coupled
