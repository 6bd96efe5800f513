!> With --align-allocate, ordinary allocatable arrays can be borrowed. Argument: doubler.
program aligned_allocate
  use, intrinsic :: iso_c_binding, only: c_float
  use checks, only: argument, check
  use net_mod, only: net_model
  implicit none (type, external)

  type(net_model) :: net
  real(c_float), allocatable :: x(:, :), y(:, :)
  integer :: power

  call net%load(argument(1), zero_copy=.true.)
  do power = 0, 17
    allocate(y(4, 2**power), source=1.0_c_float)
    x = y  ! reallocated by the assignment
    call net%predict(x, y)
    call net%predict(y, x)
    call check(all(nint(x) == 4), 'result')
    deallocate(y)
  end do
end program aligned_allocate
