// What --mpi adds to a module. The library links to no MPI, so it calls these: see tensorbridge_ranks.h.

/** In the order of C's tb_ranks. */
export const RANK_FUNCTIONS: readonly string[] = ['split', 'broadcast', 'sum', 'share', 'release'].map(
  (name) => `c_funloc(ranks_${name})`,
);

export const RANK_PROCEDURES = `!> The library links to no MPI, and calls these five instead.
subroutine ranks_split(comm, colour, part, rank, count) bind(c, name='')
  use mpi_f08, only: mpi_comm, mpi_comm_rank, mpi_comm_size, mpi_comm_split, mpi_comm_split_type, mpi_comm_type_shared, &
    mpi_info_null
  integer(c_int), value :: comm, colour
  integer(c_int), intent(out) :: part, rank, count
  type(mpi_comm) :: made

  if (colour < 0) call mpi_comm_split_type(mpi_comm(comm), mpi_comm_type_shared, 0_c_int, mpi_info_null, made)
  if (colour >= 0) call mpi_comm_split(mpi_comm(comm), colour, 0_c_int, made)
  call mpi_comm_rank(made, rank)
  call mpi_comm_size(made, count)
  part = made%mpi_val
end subroutine ranks_split

subroutine ranks_broadcast(comm, bytes, count, root) bind(c, name='')
  use mpi_f08, only: mpi_bcast, mpi_byte, mpi_comm
  integer(c_int), value :: comm, count, root
  integer(c_int8_t), intent(inout) :: bytes(count)

  call mpi_bcast(bytes, count, mpi_byte, root, mpi_comm(comm))
end subroutine ranks_broadcast

subroutine ranks_sum(comm, bytes, count, are_doubles) bind(c, name='')
  use mpi_f08, only: mpi_allreduce, mpi_comm, mpi_in_place, mpi_real4, mpi_real8, mpi_sum
  integer(c_int), value :: comm, count
  integer(c_int8_t), intent(inout) :: bytes(count)
  logical(c_bool), value :: are_doubles

  if (are_doubles) call mpi_allreduce(mpi_in_place, bytes, count / 8_c_int, mpi_real8, mpi_sum, mpi_comm(comm))
  if (.not. are_doubles) call mpi_allreduce(mpi_in_place, bytes, count / 4_c_int, mpi_real4, mpi_sum, mpi_comm(comm))
end subroutine ranks_sum

subroutine ranks_share(comm, count, window, memory) bind(c, name='')
  use mpi_f08, only: mpi_address_kind, mpi_comm, mpi_info_null, mpi_win, mpi_win_allocate_shared, mpi_win_shared_query
  integer(c_int), value :: comm
  integer(c_int64_t), value :: count
  integer(c_int), intent(out) :: window
  type(c_ptr), intent(out) :: memory
  type(mpi_win) :: made
  integer(mpi_address_kind) :: extent
  integer(c_int) :: unit

  call mpi_win_allocate_shared(int(count, mpi_address_kind), 1_c_int, mpi_info_null, mpi_comm(comm), memory, made)
  call mpi_win_shared_query(made, 0_c_int, extent, unit, memory)
  window = made%mpi_val
end subroutine ranks_share

subroutine ranks_release(handle, is_window) bind(c, name='')
  use mpi_f08, only: mpi_comm, mpi_comm_free, mpi_finalized, mpi_win, mpi_win_free
  integer(c_int), value :: handle
  logical(c_bool), value :: is_window
  type(mpi_comm) :: comm
  type(mpi_win) :: window
  logical(kind(0_c_int)) :: has_ended

  call mpi_finalized(has_ended)
  if (has_ended) return
  comm%mpi_val = handle
  window%mpi_val = handle
  if (is_window) call mpi_win_free(window)
  if (.not. is_window) call mpi_comm_free(comm)
end subroutine ranks_release`;
