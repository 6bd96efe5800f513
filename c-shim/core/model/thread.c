#include "model/thread.h"

#include "platform/platform.h"

static tb_thread threads[TB_MAX_THREADS];
static _Atomic uint32_t thread_count;
_Thread_local tb_thread *tb_own_thread;
static pthread_key_t exit_key;
static bool has_exit_key;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t fork_count;

static void give_back(void *thread) {
    tb_own_thread = NULL;
    atomic_store(&((tb_thread *)thread)->taken, false);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, give_back) == 0;
}

tb_thread *tb_enrol_thread(void) {
    pthread_once(&exit_key_once, create_exit_key);
    for (uint32_t number = 0; number < TB_MAX_THREADS; number++) {
        if (atomic_exchange(&threads[number].taken, true)) continue;
        uint32_t count = atomic_load(&thread_count);
        while (count <= number && !atomic_compare_exchange_weak(&thread_count, &count, number + 1)) continue;
        tb_own_thread = &threads[number];
        tb_own_thread->number = number;
        tb_own_thread->error = tb_last_error();
        atomic_store(&tb_own_thread->state, TB_RUNNING);
        if (has_exit_key) pthread_setspecific(exit_key, tb_own_thread);
        break;
    }
    return tb_own_thread;
}

uint32_t tb_thread_count(void) {
    return atomic_load(&thread_count);
}

void tb_wait_for_others(uint64_t model, int states) {
    for (const tb_thread *other = threads; other < threads + tb_thread_count(); other++)
        while (other != tb_own_thread && atomic_load(&other->model_in_use) == model &&
               atomic_load(&other->state) & states)
            tb_os_sleep();
}

void tb_lock_library(void) {
    pthread_mutex_lock(&library_lock);
}

void tb_unlock_library(void) {
    pthread_mutex_unlock(&library_lock);
}

/* Only the forking thread goes on. The others' numbers stay taken, as their scratch memory may be half changed. */
static void start_child(void) {
    fork_count++;
    for (tb_thread *other = threads; other < threads + tb_thread_count(); other++)
        if (other != tb_own_thread && atomic_exchange(&other->model_in_use, 0)) other->vanished = true;
    tb_unlock_library();
}

__attribute__((constructor)) static void watch_forks(void) {
    tb_os_at_fork(tb_lock_library, tb_unlock_library, start_child);
}

uint32_t tb_fork_count(void) {
    return fork_count;
}
