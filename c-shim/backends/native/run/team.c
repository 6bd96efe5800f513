#define _POSIX_C_SOURCE 200809L
#include "team.h"

#include "../training.h"
#include "crew.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Less work than this is done before a sleeping thread would wake. */
#define LEAST_COST_PER_THREAD 1e6
#define MOST_THREADS 1024
/* As many as a plan has entries that the core asks for. */
#define MOST_PROGRAMS 6

typedef struct batch {
    const tbn_worker *caller;
    tbn_pass pass;
    int64_t rows, share;
    _Atomic int64_t next_row, rows_summed;
    _Atomic bool has_failed;
    tbn_crew *crew;     /* null where the rows are shared */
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

static bool has_sums(const tbn_worker *worker, tbn_pass pass) {
    return pass == TBN_MAIN && worker->program->entry->sum_count > 0;
}

/* Where there are sums, a share is one block. */
static tb_status take_shares(batch *work, tbn_worker *worker, tb_error *error) {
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
static tb_status join(batch *work, tbn_worker *worker, tb_error *error) {
    const tbn_worker *caller = work->caller;
    const tbp_entry *entry = caller->program->entry;
    if (work->crew) {
        worker->context.error = error;
        if (tbn_reserve_workspace(worker, work->crew->workspace_bytes)) tbn_serve(work->crew, &worker->context);
        return TB_OK;
    }
    const size_t extent_bytes = entry->extent_count * sizeof(int64_t);
    if (memcmp(worker->extents, caller->extents, extent_bytes) != 0) worker->block_rows = 0;
    memcpy(worker->extents, caller->extents, extent_bytes);
    memcpy(worker->ports, caller->ports, entry->port_count * sizeof(char *));
    worker->rows = caller->rows;
    worker->context.place.draws = caller->context.place.draws;
    worker->context.place.iteration = 0;
    return worker->block_rows > 0 || tbn_plan_blocks(worker, error) == TB_OK ? take_shares(work, worker, error) : TB_OK;
}

static void *help(void *argument) {
    tbn_team *team = argument;
    tbn_worker *workers[MOST_PROGRAMS] = {NULL};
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
        tbn_worker **own = workers;
        while (*own && (*own)->program != work->caller->program) own++;
        const int64_t bytes_before = *own ? tbn_worker_bytes(*own) : 0;
        if (!*own) *own = tbn_create_worker(work->caller->program);
        const tb_status status = *own ? join(work, *own, &error) : TB_OK;
        pthread_mutex_lock(&team->mutex);
        if (status != TB_OK) work->status = status, work->error = error;
        if (*own) work->grown_bytes += tbn_worker_bytes(*own) - bytes_before;
        work->vacancies = 0; /* no work is left */
        if (--work->busy_helpers == 0) pthread_cond_signal(&team->is_done);
    }
    pthread_mutex_unlock(&team->mutex);
    for (int i = 0; i < MOST_PROGRAMS; i++) tbn_free_worker(workers[i]);
    return NULL;
}

tbn_team *tbn_create_team(int64_t threads) {
    const int64_t most_helpers = tbn_min(threads, MOST_THREADS) - 1;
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

static void withdraw(tbn_team *team, batch *work) {
    pthread_mutex_lock(&team->mutex);
    work->vacancies = 0;
    while (work->busy_helpers > 0) pthread_cond_wait(&team->is_done, &team->mutex);
    team->current = NULL;
    pthread_mutex_unlock(&team->mutex);
}

static int64_t count_threads(const tbn_team *team, const tbn_worker *caller, tbn_pass pass, int64_t rows) {
    const double worth =
        caller->whole_block[pass].cost * (double)rows / ((double)caller->block_rows * LEAST_COST_PER_THREAD);
    return !team ? 1 : worth > (double)team->most_helpers ? team->most_helpers + 1 : (int64_t)worth;
}

/* Shares of rows leave threads idle if there are fewer than threads, or if a few do not go round evenly. */
static bool has_enough_shares(int64_t shares, int64_t threads) {
    return shares % threads == 0 || shares > 3 * threads;
}

static tb_status run_with_team(tbn_team *team, tbn_worker *caller, batch *work, int64_t threads, tb_error *error) {
    tbn_crew crew = {.threads = threads};
    if (!has_sums(caller, work->pass)) work->share = tbn_min(work->share, tbn_divide_up(work->rows, threads));
    if (!has_enough_shares(tbn_divide_up(work->rows, work->share), threads)) {
        work->crew = &crew;
        crew.workspace_bytes = caller->workspace.bytes;
        work->share = caller->block_rows;
    }
    work->vacancies = threads - 1;
    fegetenv(&work->environment);
    if (!offer(team, work)) return take_shares(work, caller, error);
    caller->context.dispatch = work->crew ? tbn_share_task : NULL;
    caller->context.dispatcher = work->crew;
    const tb_status status = take_shares(work, caller, error);
    caller->context.dispatch = NULL;
    crew.is_over = true;
    withdraw(team, work);
    caller->helper_bytes += work->grown_bytes;
    if (status != TB_OK || work->status == TB_OK) return status;
    *error = work->error;
    return work->status;
}

tb_status tbn_run_pass(tbn_team *team, tbn_worker *caller, tbn_pass pass, int64_t rows, tb_error *error) {
    const int64_t threads = count_threads(team, caller, pass, rows);
    if (threads < 2 && !has_sums(caller, pass)) return tbn_run_rows(caller, pass, 0, rows, error);
    batch work = {.caller = caller, .pass = pass, .rows = rows, .share = caller->block_rows};
    return threads < 2 ? take_shares(&work, caller, error) : run_with_team(team, caller, &work, threads, error);
}
