program first
  use closure_mod, only: closure_model
  implicit none (type, external)
  type(closure_model) :: net
  real :: x(8, 1) = reshape([1, 2, 3, 4, 5, 6, 7, 8], [8, 1]), forcing(8, 1)
  call net%load('models/lorenz96')
  call net%predict(x=x, forcing=forcing)
  call net%close()
  print '(8f9.4)', forcing
end program first
