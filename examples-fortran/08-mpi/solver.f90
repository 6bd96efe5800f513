!> A 2-D solver with a learned closure. Each column is a Lorenz-96 ring whose small scales the network stands for, and
!> neighbouring columns are joined by diffusion. Usage: mpirun -n RANKS solver MODEL FIELD_FILE
program solver
  use, intrinsic :: iso_fortran_env, only: real64
  use parallel_mod, only: parallel_model
  use decomposition, only: columns, exchange_halos, gather, my_patch, patch, rows
  use mpi_f08, only: mpi_comm_world, mpi_finalize, mpi_init
  implicit none (type, external)

  integer, parameter :: steps = 100
  real(real64), parameter :: step = 0.005_real64, drive = 20, diffusivity = 2
  type(parallel_model) :: net
  type(patch) :: mine
  real(real64), allocatable :: x(:, :), halfway(:, :), forcing(:, :)
  character(4096) :: model, field_file
  integer :: i, j, n

  call mpi_init()
  call get_command_argument(1, model)
  call get_command_argument(2, field_file)
  mine = my_patch()
  n = mine%count
  ! One rank reads a plan, and each node holds its weights once. A runtime opens its own files, on every rank.
  call net%load(model, comm=mpi_comm_world%mpi_val)

  allocate(x(-1:rows + 1, 0:n + 1), halfway(-1:rows + 1, 0:n + 1), forcing(-1:rows + 1, 0:n + 1), source=0.0_real64)
  do concurrent (i = 1:rows, j = 1:n)
    x(i, j) = mod(7 * i**2 + (3 + i) * (mine%offset + j), 13) - 3
  end do
  do i = 1, steps
    halfway(1:rows, 1:n) = x(1:rows, 1:n) + step / 2 * tendency(x)
    x(1:rows, 1:n) = x(1:rows, 1:n) + step * tendency(halfway)
  end do

  call write_field()
  call net%close()
  call mpi_finalize()

contains

  function tendency(u)
    real(real64), contiguous, intent(inout) :: u(-1:, 0:)
    real(real64) :: tendency(rows, n)

    call exchange_halos(mine, u)
    ! The real64 interiors go straight in. On a rank with no columns they are empty, and the call does nothing.
    call net%predict(x=u(1:rows, 1:n), forcing=forcing(1:rows, 1:n))
    tendency = u(0:rows - 1, 1:n) * (u(2:rows + 1, 1:n) - u(-1:rows - 2, 1:n)) - u(1:rows, 1:n) + drive &
      + diffusivity * (u(1:rows, 0:n - 1) - 2 * u(1:rows, 1:n) + u(1:rows, 2:n + 1)) + forcing(1:rows, 1:n)
  end function tendency

  subroutine write_field()
    real(real64) :: whole(rows, columns)
    integer :: unit

    call gather(mine, x(1:rows, 1:n), whole)
    if (n == 0) print '(a, i0, a)', 'rank ', mine%rank, ' has no columns'
    if (mine%rank /= 0) return
    print '(a, i0, a, f18.14)', 'ranks: ', mine%ranks, ', mean energy:', sum(whole**2) / (2 * size(whole))
    open(newunit=unit, file=field_file, action='write', status='replace')
    write(unit, '(8es25.16)') whole
    close(unit)
  end subroutine write_field
end program solver
