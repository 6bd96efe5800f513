!> Many features at once, on each of several ranks: together DEVICE. It runs among the plans that its test makes.
program together
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: argument, check, check_refused
  use memory_mod, only: memory_model
  use mpi_f08, only: mpi_comm_rank, mpi_comm_world, mpi_finalize, mpi_init
  use noisy_mod, only: noisy_model
  implicit none

  real(real64) :: a(4, 5), b(4, 5, 2), x(4, 5, 3)
  logical :: wet(4, 5), ok(4, 5), sound(4, 5)
  character(500) :: message
  integer :: ids(4, 5), comm, rank, stat, i

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  comm = mpi_comm_world%mpi_val
  ids = reshape([(i + 20*rank, i = 1, 20)], shape(ids))
  a = 1 + ids/16.0_real64
  b = spread(5 - a, 3, 2)
  x = reshape([a, b], shape(x))
  ! One cell is masked, and one is out of bounds. The loop would never end on the first.
  a(1:2, 1) = [-1, 100]
  wet = a > 0
  sound = wet .and. a < 100

  call remember('cpu')
  call remember(argument(1))
  call train_with_noise()
  call mpi_finalize()

contains

  subroutine check_cells(got, expected, tolerance, what)
    real(real64), intent(in) :: got(:, :, :), expected(:, :, :)
    real, intent(in) :: tolerance
    character(*), intent(in) :: what

    call check(all(ok .eqv. sound), what//' flags the right cells')
    call check(all(abs(got - expected) <= tolerance .or. spread(.not. sound, 3, 3)), what)
  end subroutine check_cells

  !> y = sqrt(x) + h, and h counts the calls.
  subroutine remember(device)
    character(*), intent(in) :: device
    type(memory_model) :: net
    real(real64) :: h(4, 5, 3), y(4, 5, 3), y_tl(4, 5, 3), h_next_tl(4, 5, 3), a_ad(4, 5), b_ad(4, 5, 2)
    integer :: step

    call net%load('memory.tbm', comm=comm, device=device)
    call check(index(net%describe(), 'units of x: K') > 0, 'the units')
    h = 0
    do step = 0, 2
      call net%predict(a=a, b=b, h=h, y=y, h_next=h, where=wet, valid=ok)
      call check_cells(y, sqrt(x) + step, 1e-4, 'a state that is advanced in place')
    end do
    call check(all(nint(h(:, :, 1)) == merge(3, 0, sound)), 'the other cells keep their state')
    call net%tangent(a=a, b=b, h=h, a_tl=1 + 0*a, b_tl=1 + 0*b, y_tl=y_tl, h_next_tl=h_next_tl, where=wet, valid=ok)
    call check_cells(y_tl, 0.5/sqrt(x), 1e-3, 'the tangent through the loop')
    call net%adjoint(a=a, b=b, h=h, y_ad=h, h_next_ad=h, a_ad=a_ad, b_ad=b_ad, stat=stat, errmsg=message)
    call check_refused(stat, message, 'a loop with no bound')
    call net%close()
  end subroutine remember

  !> y = x w + a uniform draw, and w starts as the identity.
  subroutine train_with_noise()
    type(noisy_model) :: net, restarted
    real(real64) :: y(4, 5, 3), again(4, 5, 3), losses(2)

    call net%load('noisy.tbm', comm=comm, seed=1)
    call net%set_bounds(a_max=10)
    call net%predict(a, b, y, wet, ok, step=3, row_ids=ids)
    call check_cells(y, x + 0.5, 0.5, 'a noisy result')
    call net%set_optimizer('sgd', rate=0.01)
    do i = 1, 2
      call net%train(a, b, y + 1, losses(i), wet, ok, step=3, row_ids=ids)
    end do
    call check(abs(losses(1) - 1) < 1e-5 .and. losses(2) < 0.9, 'training sees the same noise, and lowers the loss')
    call net%save('trained.tbm')
    call net%predict(a, b, y, wet, ok, step=4, row_ids=ids)
    call restarted%load('trained.tbm', seed=1)
    call restarted%predict(a, b, again, sound, step=4, row_ids=ids)
    call check_cells(again, y, 0.0, "a rank on its own has all the ranks' training")
    call restarted%close()
    call net%close()
  end subroutine train_with_noise
end program together
