/* Numbers the calling threads, and records which model each is using so that a close can wait for it. */
#ifndef TB_THREAD_H
#define TB_THREAD_H

#include "error.h"

#include <stdatomic.h>

enum { TB_MAX_THREADS = 4096 };

enum { TB_RUNNING = 1, TB_WAITS_TO_CALL = 2, TB_WAITS_TO_CHANGE = 4 };

typedef struct tb_thread {
    _Alignas(64) _Atomic uint64_t model_in_use;
    atomic_int state;
    atomic_bool taken;
    bool vanished;   /* it was in a call when this process was forked from its own */
    uint32_t number; /* passes to a new thread when this one ends, and its scratch memory with it */
    tb_error *error; /* its last failure, which is quicker to find here */
} tb_thread;

/* Null until the thread is enrolled. */
extern _Thread_local tb_thread *tb_own_thread;
/* Null if TB_MAX_THREADS other threads are alive. */
tb_thread *tb_enrol_thread(void);
/* One more than the highest number given so far. */
uint32_t tb_thread_count(void);
/* Waits until each other thread has been seen not to use the model in one of these states. */
void tb_wait_for_others(uint64_t model, int states);
/* The forks between the process that loaded this library and this one. */
uint32_t tb_fork_count(void);
/* Guards the library's few shared lists. No other thread holds it at a fork. */
void tb_lock_library(void);
void tb_unlock_library(void);

#endif
