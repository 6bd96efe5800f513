/* Lets the processes of a parallel job load and train one model together. The library links to no MPI: it calls these
 * functions, from the thread that called it. After <mpi.h>, tb_mpi_ranks() gives them.
 *
 * With tb_options.ranks, every rank must call load, TB_TRAIN, update, save and close, and all fail or succeed together.
 * Rank 0 alone reads a plan and saves one. Each node holds one copy of the weights that never change. The gradient, and
 * the loss and rows of TB_TRAIN, are summed over the ranks. Close the model before MPI is finalised. */
#ifndef TENSORBRIDGE_RANKS_H
#define TENSORBRIDGE_RANKS_H

#include "tensorbridge.h"

/* Each function is collective, and does not fail. Communicators and windows are MPI's integer handles. */
typedef struct tb_ranks {
    int comm;
    /* A new communicator of the ranks that give one colour or, for TB_ANY, that share memory. */
    void (*split)(int comm, int colour, int *part, int *rank, int *count);
    void (*broadcast)(int comm, void *bytes, int byte_count, int root);
    /* In place, of floats or of doubles. Every rank gets the same bits. */
    void (*sum)(int comm, void *values, int byte_count, bool are_doubles);
    /* Gives every rank the address of rank 0's bytes. The others ask for none. */
    void (*share)(int comm, int64_t byte_count, int *window, void **memory);
    void (*release)(int handle, bool is_window);
} tb_ranks;

#ifdef MPI_VERSION
static inline void tb_mpi_split(int comm, int colour, int *part, int *rank, int *count) {
    MPI_Comm made;
    if (colour == TB_ANY)
        MPI_Comm_split_type(MPI_Comm_f2c(comm), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    else
        MPI_Comm_split(MPI_Comm_f2c(comm), colour, 0, &made);
    MPI_Comm_rank(made, rank);
    MPI_Comm_size(made, count);
    *part = MPI_Comm_c2f(made);
}

static inline void tb_mpi_broadcast(int comm, void *bytes, int byte_count, int root) {
    MPI_Bcast(bytes, byte_count, MPI_BYTE, root, MPI_Comm_f2c(comm));
}

static inline void tb_mpi_sum(int comm, void *values, int byte_count, bool are_doubles) {
    MPI_Allreduce(MPI_IN_PLACE, values, byte_count / (are_doubles ? 8 : 4), are_doubles ? MPI_DOUBLE : MPI_FLOAT,
                  MPI_SUM, MPI_Comm_f2c(comm));
}

static inline void tb_mpi_share(int comm, int64_t byte_count, int *window, void **memory) {
    MPI_Win made;
    MPI_Aint size;
    int unit;
    MPI_Win_allocate_shared(byte_count, 1, MPI_INFO_NULL, MPI_Comm_f2c(comm), memory, &made);
    MPI_Win_shared_query(made, 0, &size, &unit, memory);
    *window = MPI_Win_c2f(made);
}

static inline void tb_mpi_release(int handle, bool is_window) {
    int has_ended;
    MPI_Finalized(&has_ended);
    if (has_ended) return;
    if (is_window) {
        MPI_Win window = MPI_Win_f2c(handle);
        MPI_Win_free(&window);
    } else {
        MPI_Comm comm = MPI_Comm_f2c(handle);
        MPI_Comm_free(&comm);
    }
}

static inline tb_ranks tb_mpi_ranks(MPI_Comm comm) {
    const tb_ranks ranks = {MPI_Comm_c2f(comm), tb_mpi_split, tb_mpi_broadcast,
                            tb_mpi_sum,         tb_mpi_share, tb_mpi_release};
    return ranks;
}
#endif

#endif
