!> The program that each build system builds. Its argument is the model's path.
program simulation
  use, intrinsic :: iso_fortran_env, only: real32
  use closure_mod, only: closure_model
  implicit none (type, external)

  type(closure_model) :: net
  character(1000) :: path
  real(real32) :: x(8, 1) = reshape([1, 2, 3, 4, 5, 6, 7, 8], [8, 1]), forcing(8, 1)

  call get_command_argument(1, path)
  call net%load(path)
  call net%predict(x=x, forcing=forcing)
  call net%close()
  print '(8f10.5)', forcing
end program simulation
