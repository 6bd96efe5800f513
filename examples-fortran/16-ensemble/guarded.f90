!> Five networks learned the drag -0.1 u |u| on winds of up to 2. Where they disagree, the physics takes over.
program guarded
  use ensemble_mod, only: ensemble_model
  implicit none

  type(ensemble_model) :: net
  real :: u(1, 5), dudt(1, 5), doubt(1, 5)
  logical :: ok(5)

  u(1, :) = [0.5, 1.0, 1.5, 4.0, -6.0]
  call net%load('ensemble.tbm')
  call net%set_bounds(doubt_max=[0.01])
  call net%predict(wind=u, tendency=dudt, doubt=doubt, valid=ok)
  where (.not. ok) dudt(1, :) = -0.1 * u(1, :) * abs(u(1, :))
  call net%close()
  print '(a, 5l7)', 'trusted: ', ok
  print '(a, 5f7.3)', 'tendency:', dudt
end program guarded
