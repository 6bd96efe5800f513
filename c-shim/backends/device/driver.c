/* Finds devices by name, and holds what the drivers share. */
#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const tbd_driver *const drivers[] = {&tbd_cuda, &tbd_opencl};
enum { DRIVER_COUNT = sizeof drivers / sizeof *drivers, MOST_DIGITS = 6 };

const char *tbd_find_calls(void *library, const char *const *names, void *table) {
    for (size_t i = 0; names[i]; i++) {
        void *symbol = dlsym(library, names[i]);
        if (!symbol) return names[i];
        memcpy((char *)table + i * sizeof symbol, &symbol, sizeof symbol);
    }
    return NULL;
}

tb_status tbd_refuse_source(const char *log, tb_error *error) {
    return tb_fail(error, TB_ERROR_NO_RUNTIME,
                   "the plan's kernels do not build for this device. Use another device or a newer driver, and report "
                   "what its compiler said:\n%s",
                   log);
}

static tb_status count_devices(size_t driver, int *count, tb_error *error) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    static int counts[DRIVER_COUNT];
    static tb_error absences[DRIVER_COUNT];
    pthread_mutex_lock(&starting);
    if (!counts[driver] && !*absences[driver].message) counts[driver] = drivers[driver]->start(&absences[driver]);
    pthread_mutex_unlock(&starting);
    return (*count = counts[driver]) ? TB_OK : tb_fail(error, TB_ERROR_NO_RUNTIME, "%s", absences[driver].message);
}

/* The number in "NAME:number", 0 for "NAME", and -1 for anything else. */
static int index_in(const char *name, const tbd_driver *driver) {
    const size_t length = strlen(driver->name);
    if (strncmp(name, driver->name, length) != 0) return -1;
    if (name[length] != ':') return name[length] ? -1 : 0;
    const char *digits = name + length + 1;
    const size_t count = strspn(digits, "0123456789");
    return count && count <= MOST_DIGITS && !digits[count] ? atoi(digits) : -1;
}

tb_status tbd_find_device(const char *name, int node_rank, const tbd_driver **driver, int *index, tbd_facts *facts,
                          tb_error *error) {
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        if ((*index = index_in(name, *driver = drivers[i])) < 0) continue;
        int count;
        TB_TRY(count_devices(i, &count, error));
        const int current = (*driver)->current ? (*driver)->current() : -1;
        if (!strchr(name, ':')) *index = current >= 0 ? current : node_rank % count;
        if (*index >= count)
            return tb_fail(error, TB_ERROR_ARGUMENT,
                           "there is no device '%s': they count from 0, and the last is '%s:%d'. 'tensorbridge doctor' "
                           "lists them.",
                           name, (*driver)->name, count - 1);
        return (*driver)->describe(*index, facts, error);
    }
    return tb_fail(error, TB_ERROR_ARGUMENT,
                   "'%s' is not the name of a device. Use 'cpu', 'cuda', 'opencl', or one of several, as in 'cuda:1'.",
                   name);
}

static void list_device(FILE *list, const tbd_driver *driver, int index) {
    tbd_facts facts = {0};
    tb_error error;
    if (driver->describe(index, &facts, &error)) {
        fprintf(list, "%s:%d\t0\t%s\n", driver->name, index, error.message);
        return;
    }
    fprintf(list, "%s:%d\t1\t%s, %.1f GiB, %s float64%s%s\n", driver->name, index, facts.name,
            (double)facts.memory_bytes / (1 << 30), facts.has_float64 ? "with" : "without", *facts.compiler ? ", " : "",
            facts.compiler);
}

static char *device_list;

static void make_list(void) {
    size_t length;
    FILE *list = open_memstream(&device_list, &length);
    if (!list) return;
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        tb_error error;
        int count;
        if (count_devices(i, &count, &error)) fprintf(list, "%s\t0\t%s\n", drivers[i]->name, error.message);
        for (int index = 0; index < count; index++) list_device(list, drivers[i], index);
    }
    fclose(list);
}

const char *tbd_list_devices(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_list);
    return device_list;
}
