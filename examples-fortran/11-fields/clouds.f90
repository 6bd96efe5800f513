!> Runs a network on a model's own 3-D fields: only in cloud, and only where it was trained. The physics does the rest.
!> The module is from: generate --grid 3 --guards --split state=T,p,q --split change=condensed,warming
!> Usage: clouds PLAN
program clouds
  use cloud_mod, only: cloud_model
  use moist_physics, only: condense, saturation, wp
  use tensorbridge, only: tb_stats
  implicit none

  integer, parameter :: nx = 48, ny = 32, nz = 20
  type(cloud_model) :: net
  type(tb_stats) :: stats
  real(wp), dimension(:, :, :), allocatable :: T, p, q, condensed, warming, exact_condensed, exact_warming
  logical, allocatable :: cloudy(:, :, :), ok(:, :, :)
  character(4096) :: plan
  integer :: i, j, k

  ! The state has halos, and the results do not.
  allocate(T(0:nx + 1, 0:ny + 1, nz), p(0:nx + 1, 0:ny + 1, nz), q(0:nx + 1, 0:ny + 1, nz))
  allocate(condensed(nx, ny, nz), warming(nx, ny, nz), exact_condensed(nx, ny, nz), exact_warming(nx, ny, nz), source=0.0_wp)
  allocate(ok(nx, ny, nz))
  do concurrent (i = 0:nx + 1, j = 0:ny + 1, k = 1:nz)
    T(i, j, k) = 300 - 1.9_wp * k + 4 * sin(0.2_wp * j)
    p(i, j, k) = 1e5_wp * exp(-0.028_wp * k)
    q(i, j, k) = saturation(T(i, j, k), p(i, j, k)) * (0.95_wp + 0.3_wp * sin(0.3_wp * i) * cos(0.4_wp * k))
  end do
  cloudy = q(1:nx, 1:ny, :) > saturation(T(1:nx, 1:ny, :), p(1:nx, 1:ny, :))

  call get_command_argument(1, plan)
  call net%load(plan)
  call net%set_bounds(T_min=265, T_max=300, p_min=6e4, p_max=1e5, q_max=0.035)
  call net%predict(T=T(1:nx, 1:ny, :), p=p(1:nx, 1:ny, :), q=q(1:nx, 1:ny, :), condensed=condensed, warming=warming, &
    where=cloudy, valid=ok)
  do concurrent (i = 1:nx, j = 1:ny, k = 1:nz, cloudy(i, j, k) .and. .not. ok(i, j, k))
    call condense(T(i, j, k), p(i, j, k), q(i, j, k), condensed(i, j, k), warming(i, j, k))
  end do
  stats = net%stats()
  call net%close()

  call condense(T(1:nx, 1:ny, :), p(1:nx, 1:ny, :), q(1:nx, 1:ny, :), exact_condensed, exact_warming)
  print '(a, i6)', 'Cells that are clear:  ', stats%rows_skipped
  print '(a, i6)', 'Cells for the network: ', count(ok)
  print '(a, i6)', 'Cells for the physics: ', stats%rows_rejected
  print '(a, f6.3, a)', 'Largest warming:       ', maxval(warming), ' K'
  print '(a, f6.3, a)', 'Largest error:         ', maxval(abs(warming - merge(exact_warming, 0.0_wp, cloudy))), ' K'
end program clouds
