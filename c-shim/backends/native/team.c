#define _POSIX_C_SOURCE 200809L
#include "team.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In multiply-adds. Less work than this is done before a sleeping thread would wake. */
#define LEAST_COST_PER_THREAD 1e6
#define MOST_THREADS 1024

typedef struct batch {
    const tbn_worker *caller;
    int64_t rows, share;
    _Atomic int64_t next_row;
    fenv_t environment; /* the caller's, with its traps masked; rounding and flushing to zero must agree too */
    int64_t vacancies, busy_helpers, grown_bytes;
    tb_status status;
    tb_error error;
} batch;

struct tbn_team {
    pthread_mutex_t mutex; /* guards all below, and the batch's counts and status */
    pthread_cond_t has_work, is_done;
    batch *current;
    bool is_closing;
    pid_t process; /* a forked child has the team but not its threads */
    int64_t most_helpers, helper_count;
    pthread_t helpers[];
};

static tb_status take_shares(batch *work, tbn_worker *worker, tb_error *error) {
    for (;;) {
        const int64_t first = atomic_fetch_add(&work->next_row, work->share);
        if (first >= work->rows) return TB_OK;
        const tb_status status = tbn_run_rows(worker, first, tbn_least(work->share, work->rows - first), error);
        if (status != TB_OK) return status;
    }
}

/* A helper that cannot get its memory leaves the rows to the others. */
static bool follow(const tbn_worker *caller, tbn_worker **worker, tb_error *error) {
    const tbn_plan *plan = &caller->program->plan;
    if (!*worker && !(*worker = tbn_create_worker(caller->program))) return false;
    const size_t extent_bytes = plan->extent_count * sizeof(int64_t);
    if (memcmp((*worker)->extents, caller->extents, extent_bytes) != 0) (*worker)->block_rows = 0;
    memcpy((*worker)->extents, caller->extents, extent_bytes);
    memcpy((*worker)->ports, caller->ports, plan->port_count * sizeof(char *));
    return (*worker)->block_rows > 0 || tbn_plan_blocks(*worker, error) == TB_OK;
}

static void *help(void *argument) {
    tbn_team *team = argument;
    tbn_worker *worker = NULL;
    int64_t reported_bytes = 0;
    tb_error error;
    pthread_mutex_lock(&team->mutex);
    while (!team->is_closing) {
        batch *work = team->current;
        if (!work || work->vacancies == 0) {
            pthread_cond_wait(&team->has_work, &team->mutex);
            continue;
        }
        work->vacancies--;
        work->busy_helpers++;
        pthread_mutex_unlock(&team->mutex);
        fesetenv(&work->environment);
        const tb_status status = follow(work->caller, &worker, &error) ? take_shares(work, worker, &error) : TB_OK;
        const int64_t bytes = worker ? worker->arena_bytes + worker->scratch_bytes : 0;
        pthread_mutex_lock(&team->mutex);
        if (status != TB_OK) work->status = status, work->error = error;
        work->grown_bytes += bytes - reported_bytes;
        reported_bytes = bytes;
        work->vacancies = 0; /* no rows are left */
        if (--work->busy_helpers == 0) pthread_cond_signal(&team->is_done);
    }
    pthread_mutex_unlock(&team->mutex);
    tbn_free_worker(worker);
    return NULL;
}

tbn_team *tbn_create_team(int64_t threads) {
    const int64_t most_helpers = tbn_least(threads, MOST_THREADS) - 1;
    tbn_team *team = calloc(1, sizeof *team + (size_t)most_helpers * sizeof(pthread_t));
    if (!team) return NULL;
    pthread_mutex_init(&team->mutex, NULL);
    pthread_cond_init(&team->has_work, NULL);
    pthread_cond_init(&team->is_done, NULL);
    team->process = getpid();
    team->most_helpers = most_helpers;
    return team;
}

void tbn_free_team(tbn_team *team) {
    if (team && team->process == getpid()) {
        pthread_mutex_lock(&team->mutex);
        team->is_closing = true;
        pthread_cond_broadcast(&team->has_work);
        pthread_mutex_unlock(&team->mutex);
        for (int64_t i = 0; i < team->helper_count; i++) pthread_join(team->helpers[i], NULL);
        pthread_cond_destroy(&team->has_work);
        pthread_cond_destroy(&team->is_done);
        pthread_mutex_destroy(&team->mutex);
    }
    free(team);
}

/* Signals are left to the simulation's own threads. A thread that cannot start is done without. */
static void start_helpers(tbn_team *team, int64_t count) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (team->helper_count < count && pthread_create(&team->helpers[team->helper_count], NULL, help, team) == 0) {
        team->helper_count++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool offer(tbn_team *team, batch *work) {
    if (team->process != getpid()) return false;
    pthread_mutex_lock(&team->mutex);
    const bool is_free = !team->current;
    if (is_free) {
        team->current = work;
        if (team->helper_count < work->vacancies) start_helpers(team, work->vacancies);
        pthread_cond_broadcast(&team->has_work);
    }
    pthread_mutex_unlock(&team->mutex);
    return is_free;
}

tb_status tbn_run_with_team(tbn_team *team, tbn_worker *caller, int64_t rows, int64_t *helper_bytes, tb_error *error) {
    const double worth = caller->whole_block.cost * (double)rows / ((double)caller->block_rows * LEAST_COST_PER_THREAD);
    const int64_t threads =
        tbn_least(rows, worth > (double)team->most_helpers ? team->most_helpers + 1 : (int64_t)worth);
    if (threads < 2) return tbn_run_rows(caller, 0, rows, error);
    batch work = {.caller = caller, .rows = rows, .vacancies = threads - 1};
    work.share = tbn_least(caller->block_rows, (rows + threads - 1) / threads);
    fegetenv(&work.environment);
    if (!offer(team, &work)) return tbn_run_rows(caller, 0, rows, error);

    const tb_status status = take_shares(&work, caller, error);
    pthread_mutex_lock(&team->mutex);
    work.vacancies = 0;
    while (work.busy_helpers > 0) pthread_cond_wait(&team->is_done, &team->mutex);
    team->current = NULL;
    pthread_mutex_unlock(&team->mutex);
    *helper_bytes += work.grown_bytes;
    if (status != TB_OK || work.status == TB_OK) return status;
    *error = work.error;
    return work.status;
}
