/* Numbers the calling threads, and records which model each is using so that a close can wait for it. */
#ifndef TB_THREAD_H
#define TB_THREAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { TB_MAX_THREADS = 4096 };

typedef struct tb_thread {
    _Alignas(64) _Atomic uint64_t model_in_use;
    atomic_bool taken;
    uint32_t number; /* passes to a new thread when this one ends, and its scratch memory with it */
} tb_thread;

/* Null if TB_MAX_THREADS other threads are alive. */
tb_thread *tb_this_thread(void);
/* One more than the highest number given so far. */
uint32_t tb_thread_count(void);
void tb_wait_until_unused(uint64_t model);
/* The cores in the affinity mask. */
int64_t tb_core_count(void);

#endif
