#include "thread_pool.h"

#include "../training.h"
#include "core/platform/fp_state.h"
#include "lanes.h"
#include "shared_steps.h"

#include <stdlib.h>
#include <string.h>

/* Less work than this is done before a sleeping thread would wake. */
#define LEAST_COST_PER_THREAD 1e6
/* As many as a plan has entries that the core asks for. */
#define MOST_PROGRAMS 6

typedef struct job {
    const tbn_worker *caller;
    tbn_pass pass;
    int64_t rows, share;
    _Atomic int64_t next_row, rows_summed;
    _Atomic bool has_failed;
    tbn_shared_steps *shared; /* null where the rows are shared */
    int64_t vacancies, busy_helpers, grown_bytes;
    tb_status status;
    tb_error error;
} job;

struct tbn_thread_pool {
    pthread_mutex_t mutex; /* guards all below, and the job's counts and status */
    pthread_cond_t has_work, is_done;
    job *current;
    bool is_closing;
    int64_t process; /* a forked child has the pool but not its threads */
    int64_t most_helpers, helper_count;
    pthread_t helpers[];
};

static bool has_sums(const tbn_worker *worker, tbn_pass pass) {
    return pass == TBN_MAIN && worker->program->entry->sum_count > 0;
}

/* Where there are sums, a share is one block. */
static tb_status take_shares(job *work, tbn_worker *worker, tb_error *error) {
    for (;;) {
        const int64_t first = atomic_fetch_add(&work->next_row, work->share);
        if (first >= work->rows || work->has_failed) return TB_OK;
        const int64_t count = tbn_min(work->share, work->rows - first);
        const tb_status status = tbn_run_rows(worker, work->pass, first, count, error);
        if (status != TB_OK) {
            work->has_failed = true;
            return status;
        }
        if (!has_sums(worker, work->pass)) continue;
        for (int rounds = 0; work->rows_summed != first; tbn_pause(&rounds)) {
            if (work->has_failed) return TB_OK;
        }
        tbn_add_sums(worker, count);
        work->rows_summed = first + count;
    }
}

/* A helper that cannot get its memory leaves the work to the others. */
static tb_status join(job *work, tbn_worker *worker, tb_error *error) {
    const tbn_worker *caller = work->caller;
    const tbp_entry *entry = caller->program->entry;
    if (work->shared) {
        worker->context.error = error;
        if (tbn_reserve_workspace(worker, work->shared->workspace_bytes)) tbn_serve(work->shared, &worker->context);
        return TB_OK;
    }
    const size_t extent_bytes = entry->extent_count * sizeof(int64_t);
    if (memcmp(worker->extents, caller->extents, extent_bytes) != 0 || worker->pitch != caller->pitch)
        worker->block_rows = 0;
    worker->pitch = caller->pitch;
    memcpy(worker->extents, caller->extents, extent_bytes);
    memcpy(worker->ports, caller->ports, entry->port_count * sizeof(char *));
    worker->rows = caller->rows;
    worker->context.place.draws = caller->context.place.draws;
    worker->context.place.iteration = 0;
    return worker->block_rows > 0 || tbn_size_blocks(worker, error) == TB_OK ? take_shares(work, worker, error) : TB_OK;
}

static void *help(void *argument) {
    tbn_thread_pool *pool = argument;
    tbn_worker *workers[MOST_PROGRAMS] = {NULL};
    tb_error error;
    tb_fp_enter(&(tb_fp_state){0}); /* the modes that every call runs in */
    pthread_mutex_lock(&pool->mutex);
    while (!pool->is_closing) {
        job *work = pool->current;
        if (!work || work->vacancies == 0) {
            pthread_cond_wait(&pool->has_work, &pool->mutex);
            continue;
        }
        work->vacancies--;
        work->busy_helpers++;
        pthread_mutex_unlock(&pool->mutex);
        tbn_worker **own = workers;
        while (*own && (*own)->program != work->caller->program) own++;
        const int64_t bytes_before = *own ? tbn_worker_bytes(*own) : 0;
        if (!*own) *own = tbn_create_worker(work->caller->program);
        const tb_status status = *own ? join(work, *own, &error) : TB_OK;
        pthread_mutex_lock(&pool->mutex);
        if (status != TB_OK) work->status = status, work->error = error;
        if (*own) work->grown_bytes += tbn_worker_bytes(*own) - bytes_before;
        work->vacancies = 0; /* no work is left */
        if (--work->busy_helpers == 0) pthread_cond_signal(&pool->is_done);
    }
    pthread_mutex_unlock(&pool->mutex);
    for (int i = 0; i < MOST_PROGRAMS; i++) tbn_free_worker(NULL, workers[i]);
    return NULL;
}

tbn_thread_pool *tbn_create_pool(int64_t threads) {
    tbn_thread_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(pthread_t));
    if (!pool) return NULL;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->is_done, NULL);
    pool->process = tb_os_process_id();
    pool->most_helpers = threads - 1;
    return pool;
}

void tbn_free_pool(tbn_thread_pool *pool) {
    if (pool && pool->process == tb_os_process_id()) {
        pthread_mutex_lock(&pool->mutex);
        pool->is_closing = true;
        pthread_cond_broadcast(&pool->has_work);
        pthread_mutex_unlock(&pool->mutex);
        for (int64_t i = 0; i < pool->helper_count; i++) pthread_join(pool->helpers[i], NULL);
        pthread_cond_destroy(&pool->has_work);
        pthread_cond_destroy(&pool->is_done);
        pthread_mutex_destroy(&pool->mutex);
    }
    free(pool);
}

static bool offer(tbn_thread_pool *pool, job *work) {
    if (pool->process != tb_os_process_id()) return false;
    pthread_mutex_lock(&pool->mutex);
    const bool is_free = !pool->current;
    if (is_free) {
        pool->current = work;
        /* A thread that cannot start is done without. */
        while (pool->helper_count < work->vacancies &&
               tb_os_start_thread(&pool->helpers[pool->helper_count], help, pool))
            pool->helper_count++;
        pthread_cond_broadcast(&pool->has_work);
    }
    pthread_mutex_unlock(&pool->mutex);
    return is_free;
}

static void withdraw(tbn_thread_pool *pool, job *work) {
    pthread_mutex_lock(&pool->mutex);
    work->vacancies = 0;
    while (work->busy_helpers > 0) pthread_cond_wait(&pool->is_done, &pool->mutex);
    pool->current = NULL;
    pthread_mutex_unlock(&pool->mutex);
}

static int64_t count_threads(const tbn_thread_pool *pool, const tbn_worker *caller, tbn_pass pass, int64_t rows) {
    const double worth =
        caller->whole_block[pass].cost * (double)rows / ((double)caller->block_rows * LEAST_COST_PER_THREAD);
    return !pool ? 1 : worth > (double)pool->most_helpers ? pool->most_helpers + 1 : (int64_t)worth;
}

/* Shares of rows leave threads idle if there are fewer than threads, or if a few do not go round evenly. */
static bool has_enough_shares(int64_t shares, int64_t threads) {
    return shares % threads == 0 || shares > 3 * threads;
}

static tb_status run_with_pool(tbn_thread_pool *pool, tbn_worker *caller, job *work, int64_t threads, tb_error *error) {
    tbn_shared_steps shared = {.threads = threads};
    if (!has_sums(caller, work->pass)) work->share = tbn_min(work->share, tbn_divide_up(work->rows, threads));
    if (caller->pitch) work->share = tbn_whole_vectors(caller->program, work->share);
    if (!has_enough_shares(tbn_divide_up(work->rows, work->share), threads)) {
        work->shared = &shared;
        shared.workspace_bytes = caller->workspace.bytes;
        work->share = caller->block_rows;
    }
    work->vacancies = threads - 1;
    if (!offer(pool, work)) return take_shares(work, caller, error);
    caller->context.dispatch = work->shared ? tbn_share_task : NULL;
    caller->context.dispatcher = work->shared;
    const tb_status status = take_shares(work, caller, error);
    caller->context.dispatch = NULL;
    shared.is_over = true;
    withdraw(pool, work);
    caller->helper_bytes += work->grown_bytes;
    if (status != TB_OK || work->status == TB_OK) return status;
    *error = work->error;
    return work->status;
}

tb_status tbn_run_pass(tbn_thread_pool *pool, tbn_worker *caller, tbn_pass pass, int64_t rows, tb_error *error) {
    const int64_t threads = count_threads(pool, caller, pass, rows);
    if (threads < 2 && !has_sums(caller, pass)) return tbn_run_rows(caller, pass, 0, rows, error);
    job work = {.caller = caller, .pass = pass, .rows = rows, .share = caller->block_rows};
    return threads < 2 ? take_shares(&work, caller, error) : run_with_pool(pool, caller, &work, threads, error);
}
