!> Passes fields as a column code holds them: real64, batch first, with halos. The model is float32, batch last in
!> Fortran. columns_mod was generated with `--axes same`.
program halos
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use closure_mod, only: closure_model
  use columns_mod, only: columns_model
  implicit none (type, external)

  integer, parameter :: n = 100
  real(real64), parameter :: untouched = -999
  type(columns_model) :: net
  type(closure_model) :: plain_net
  real(real64) :: x(0:n + 1, 8), forcing(0:n + 1, 8), by_hand(n, 8)
  real(real32) :: packed_x(8, n), packed_forcing(8, n)

  call random_number(x)
  forcing = untouched

  ! The slow way: two more arrays, and the transposes and conversions written out.
  call plain_net%load('models/lorenz96')
  packed_x = real(transpose(x(1:n, :)), real32)
  call plain_net%predict(x=packed_x, forcing=packed_forcing)
  by_hand = transpose(packed_forcing)
  call plain_net%close()

  ! The fast way: pass the interiors. They are gathered, transposed and converted in one pass in, and one out.
  call net%load('models/lorenz96')
  call net%predict(x=x(1:n, :), forcing=forcing(1:n, :))
  call net%close()

  print '(a, es8.1)', 'largest difference between the two ways:', maxval(abs(forcing(1:n, :) - by_hand))
  print '(a, i0)', 'halo cells changed: ', count(abs(forcing([0, n + 1], :) - untouched) > 0)
end program halos
