!> Shares the columns of a doubly periodic grid between ranks, in whole blocks, so that some ranks may get none.
module decomposition
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08, only: mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_gatherv, mpi_proc_null, mpi_real8, mpi_sendrecv, &
    mpi_status_ignore
  implicit none (type, external)
  private

  public :: rows, columns, patch, my_patch, exchange_halos, gather

  integer, parameter :: rows = 8, block_columns = 16, blocks = 3, columns = blocks * block_columns

  !> This rank holds the columns after `offset`, in a field (-1:rows + 1, 0:count + 1).
  type :: patch
    integer :: rank, ranks, offset, count, left, right
  end type patch

contains

  elemental integer function offset_of(rank, ranks)
    integer, intent(in) :: rank, ranks

    offset_of = block_columns * (rank * (blocks / ranks) + min(rank, mod(blocks, ranks)))
  end function offset_of

  type(patch) function my_patch() result(mine)
    call mpi_comm_rank(mpi_comm_world, mine%rank)
    call mpi_comm_size(mpi_comm_world, mine%ranks)
    mine%offset = offset_of(mine%rank, mine%ranks)
    mine%count = offset_of(mine%rank + 1, mine%ranks) - mine%offset
    mine%left = merge(modulo(mine%rank - 1, min(mine%ranks, blocks)), mpi_proc_null, mine%count > 0)
    mine%right = merge(modulo(mine%rank + 1, min(mine%ranks, blocks)), mpi_proc_null, mine%count > 0)
  end function my_patch

  subroutine exchange_halos(mine, x)
    type(patch), intent(in) :: mine
    real(real64), contiguous, intent(inout) :: x(-1:, 0:)

    call shift(1, mine%left, mine%count + 1, mine%right)
    call shift(mine%count, mine%right, 0, mine%left)
    x(-1:0, :) = x(rows - 1:rows, :)
    x(rows + 1, :) = x(1, :)

  contains

    subroutine shift(sent, destination, received, source)
      integer, intent(in) :: sent, destination, received, source

      call mpi_sendrecv(x(1:rows, sent), rows, mpi_real8, destination, 0, x(1:rows, received), rows, mpi_real8, source, 0, &
        mpi_comm_world, mpi_status_ignore)
    end subroutine shift
  end subroutine exchange_halos

  !> Fills `whole` on rank 0.
  subroutine gather(mine, interior, whole)
    type(patch), intent(in) :: mine
    real(real64), intent(in) :: interior(rows, mine%count)
    real(real64), intent(out) :: whole(rows, columns)
    integer :: starts(0:mine%ranks), rank

    starts = rows * offset_of([(rank, rank = 0, mine%ranks)], mine%ranks)
    call mpi_gatherv(interior, size(interior), mpi_real8, whole, starts(1:) - starts(:mine%ranks - 1), starts, mpi_real8, 0, &
      mpi_comm_world)
  end subroutine gather
end module decomposition
