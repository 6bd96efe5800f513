!> The network as plain source, called for each cell from the program's own loop. It links to nothing.
program cells
  use inline_mod, only: inline_adjoint, inline_predict
  implicit none (type, external)
  integer, parameter :: n = 1000
  real :: x(8, n), forcing(8, n), sensitivity(8, n)
  real, parameter :: first_only(8) = [1, 0, 0, 0, 0, 0, 0, 0]
  integer :: i, k

  x = reshape([((k + (i - 1)/real(n), k = 1, 8), i = 1, n)], shape(x))
  do concurrent (i = 1:n)
    call inline_predict(x=x(:, i), forcing=forcing(:, i))
    call inline_adjoint(x=x(:, i), forcing_ad=first_only, x_ad=sensitivity(:, i))
  end do

  print '(a, 8f9.4)', 'Forcing in the first cell:', forcing(:, 1)
  print '(a, f9.4)', 'Change in its first component across the cells:', forcing(1, n) - forcing(1, 1)
  print '(a, f9.4)', 'The same, from the adjoint:', sum(sensitivity(:, :n - 1) + sensitivity(:, 2:))/(2*n)
end program cells
