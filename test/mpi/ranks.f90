!> What ranks do together. It runs among the plans that ranks.test.ts makes, and prints the growth of all ranks' memory.
program ranks
  use, intrinsic :: iso_fortran_env, only: int8, real64
  use checks, only: check, check_refused
  use mpi_f08, only: mpi_allreduce, mpi_barrier, mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_in_place, &
    mpi_init, mpi_integer, mpi_sum
  use noisy_mod, only: noisy_model
  use pair_mod, only: pair_model
  use pair_weights, only: weights_of
  use remembers_mod, only: remembers_model
  use wide_mod, only: wide_model
  implicit none

  type(wide_model) :: wide
  character(1000) :: message
  integer :: comm, rank, count, stat, i
  logical :: is_last

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  call mpi_comm_size(mpi_comm_world, count)
  comm = mpi_comm_world%mpi_val
  is_last = rank == count - 1
  call failing_together()
  call sharing_weights()
  call training()
  call drawing()
  call keeping_state()
  call mpi_finalize()
  call wide%close()

contains

  !> In KiB, over all ranks.
  integer function proportional_set_size() result(total)
    character(100) :: line
    integer :: unit

    call mpi_barrier(mpi_comm_world)
    open(newunit=unit, file='/proc/self/smaps_rollup', action='read')
    line = ''
    do while (line(:4) /= 'Pss:')
      read(unit, '(a)') line
    end do
    close(unit)
    read(line(5:), *) total
    call mpi_allreduce(mpi_in_place, total, 1, mpi_integer, mpi_sum, mpi_comm_world)
  end function proportional_set_size

  subroutine sharing_weights()
    real :: x(2048, 1), y(2048, 1)
    integer :: before, after

    before = proportional_set_size()
    call wide%load('wide.tbm', comm=comm)
    x(:, 1) = [(i + rank, i = 1, size(x))]
    call wide%predict(x, y)
    call check(all(nint(y) == nint(2 * cshift(x, 2))), 'every rank reads the right weights')
    after = proportional_set_size()
    if (rank == 0) print '(i0)', after - before
  end subroutine sharing_weights

  subroutine check_weights(net, expected, what)
    type(pair_model), intent(in) :: net
    real, intent(in) :: expected(4)
    character(*), intent(in) :: what

    call check(all(abs(weights_of(net) - expected) < 1e-5), what)
  end subroutine check_weights

  subroutine failing_together()
    type(pair_model) :: net
    integer(int8), allocatable :: bytes(:)
    integer :: unit, length

    call net%load('pair.tbm', comm=comm)
    call net%load('missing.tbm', comm=comm, stat=stat, errmsg=message)
    call check_refused(stat, message, 'missing.tbm')
    call net%load('noisy.tbm', comm=comm, stat=stat, errmsg=message)
    call check_refused(stat, message, "no output 'a'")
    call net%load('pair.tbm', comm=comm, threads=merge(-1, 1, is_last), stat=stat, errmsg=message)
    call check_refused(stat, message, 'threads is -1')
    if (count > 1) then
      call check_refused(stat, message, 'on rank '//achar(iachar('0') + count - 1))
      call net%load(merge('none.tbm', 'pair.tbm', is_last), comm=comm, stat=stat, errmsg=message)
      call check_refused(stat, message, 'not the one that rank 0 was given')
    end if
    call check_weights(net, [1.0, 2.0, 3.0, 4.0], 'a failed load leaves the old model')

    open(newunit=unit, file='pair.tbm', access='stream', action='read')
    inquire(unit, size=length)
    allocate(bytes(merge(length, 0, rank == 0)))
    read(unit) bytes
    close(unit)
    call net%load(bytes, comm=comm)
    call check_weights(net, [1.0, 2.0, 3.0, 4.0], "rank 0's bytes serve all")
    call net%close()
  end subroutine failing_together

  !> a = [w1 x1, w2 x2], b = w3 x1 + w4 x2, and the targets are 0. With four ranks, the first has no rows.
  subroutine training()
    real, parameter :: x(2, 3) = reshape([1, 0, 0, 1, 1, 1], [2, 3]), zeros(2, 3) = 0, start(4) = [1, 2, 3, 4]
    real, parameter :: slopes(4) = [2, 4, 20, 22] / 3.0
    type(pair_model) :: net, restarted
    real(real64) :: loss
    integer :: first, last

    first = rank * 3 / count + 1
    last = (rank + 1) * 3 / count
    call net%load('pair.tbm', comm=comm)
    call net%set_optimizer('sgd', rate=0.1_real64)
    associate (mine => x(:, first:last), a => zeros(:, first:last), b => zeros(:1, first:last))
      call net%train(x=mine, a_target=a(:merge(1, 2, is_last), :), b_target=b, stat=stat, errmsg=message)
      call check_refused(stat, message, 'shape')
      call net%train(x=mine * merge(1e30, 1.0, is_last), a_target=a, b_target=b, stat=stat, errmsg=message)
      call check_refused(stat, message, 'not finite')
      call net%train(x=mine, a_target=a, b_target=b, loss=loss)
      call check(abs(loss - (10 / 6.0 + 74 / 3.0)) < 1e-4, "the loss is the mean over all ranks' rows")
      call check_weights(net, start - 0.1 * slopes, 'and so is its gradient')
      call net%backward(x=mine, a_ad=a + 1, b_ad=b)
    end associate
    call net%update()
    call check_weights(net, start - 0.1 * (slopes + [2, 2, 0, 0]), "update sums the ranks' gradients")

    call net%save('missing/trained.tbm', stat, message)
    call check_refused(stat, message, 'cannot save')
    call net%save('trained.tbm')
    call restarted%load('trained.tbm')
    call check(all(abs(weights_of(restarted) - weights_of(net)) <= 0), "each rank has the saved weights' bits")
    call restarted%close()
    call net%close()
  end subroutine training

  subroutine drawing()
    type(noisy_model) :: net
    real :: x(2, 1), y(2, 1)

    x = 0
    call net%load('noisy.tbm', seed=1, comm=comm)
    call net%predict(x, y, stat, message)
    if (count > 1) call check_refused(stat, message, 'row_ids')
    if (count == 1) call check(stat == 0, 'a lone rank may draw in sequence')
    call net%close()
  end subroutine drawing

  !> y is x less the last call's x.
  subroutine keeping_state()
    type(remembers_model) :: net
    real :: x(4, 16), y(4, 16)

    call net%load('remembers.tbm', comm=comm)
    x = 5
    call net%predict(x, y)
    call net%save('state.tbm')
    call net%load('state.tbm', comm=comm)
    call net%predict(x + rank, y)
    call check(all(nint(y) == rank), 'one state is saved for all')
    call net%predict(x + 2 * rank, y)
    call check(all(nint(y) == rank), 'each rank has a state of its own')
    call net%save('state.tbm', stat, message)
    if (count > 1) call check_refused(stat, message, 'one file would lose it')
    call net%close()
  end subroutine keeping_state
end program ranks
