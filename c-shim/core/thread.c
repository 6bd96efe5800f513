#include "thread.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

static tb_thread threads[TB_MAX_THREADS];
static _Atomic uint32_t thread_count;
static _Thread_local tb_thread *this_thread;
static pthread_key_t exit_key;
static bool has_exit_key;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;

static void give_back(void *thread) {
    this_thread = NULL;
    atomic_store(&((tb_thread *)thread)->taken, false);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, give_back) == 0;
}

__attribute__((cold, noinline)) static tb_thread *enrol(void) {
    pthread_once(&exit_key_once, create_exit_key);
    for (uint32_t number = 0; number < TB_MAX_THREADS; number++) {
        if (atomic_exchange(&threads[number].taken, true)) continue;
        uint32_t count = atomic_load(&thread_count);
        while (count <= number && !atomic_compare_exchange_weak(&thread_count, &count, number + 1)) continue;
        this_thread = &threads[number];
        this_thread->number = number;
        if (has_exit_key) pthread_setspecific(exit_key, this_thread);
        break;
    }
    return this_thread;
}

tb_thread *tb_this_thread(void) {
    return this_thread ? this_thread : enrol();
}

uint32_t tb_thread_count(void) {
    return atomic_load(&thread_count);
}

void tb_wait_until_unused(uint64_t model) {
    const struct timespec pause = {.tv_nsec = 50000};
    for (uint32_t number = 0; number < tb_thread_count(); number++)
        while (&threads[number] != this_thread && atomic_load(&threads[number].model_in_use) == model)
            nanosleep(&pause, NULL);
}

int64_t tb_core_count(void) {
    cpu_set_t masks[8]; /* one holds only 1024 cores */
    if (sched_getaffinity(getpid(), sizeof masks, masks) != 0) return 1;
    return CPU_COUNT_S(sizeof masks, masks);
}
