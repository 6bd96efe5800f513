/* Runs plans on the native engine alone, so that it can be built with sanitizers, or for another processor.
 * Requests come on standard input and answers go to standard output, in the form that engine.ts writes and reads. */
#define _DEFAULT_SOURCE
#include "tensorbridge_backend.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#define PAGE 4096
#define RESERVE(bytes) VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_NOACCESS)
#define OPEN_UP(start, bytes) VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE)
#define RELEASE(start, bytes) VirtualFree(start, 0, MEM_RELEASE)
#else
#include <sys/mman.h>
#include <unistd.h>
#define PAGE getpagesize()
#define RESERVE(bytes) mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
#define OPEN_UP(start, bytes) (mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0)
#define RELEASE(start, bytes) munmap(start, bytes)
#endif

#ifndef BACKEND
#define BACKEND tb_native_backend
#endif

#define MOST_TENSORS 64
#define MOST_CALLERS 8
#define UNWRITTEN 0x7b
#define LARGEST_ARRAY ((int64_t)1 << 28)

typedef struct caller {
    tb_backend_input inputs[MOST_TENSORS];
    tb_backend_output outputs[MOST_TENSORS];
    tb_backend_call call;
    void *model;
    tb_status status;
    tb_error error;
} caller;

static struct {
    char *start;
    size_t bytes;
} mappings[MOST_TENSORS * (MOST_CALLERS + 4)];
static size_t mapping_count;
static atomic_long allocation_count, until_failure; /* the allocation that takes the second from 1 to 0 fails */

void *__real_calloc(size_t count, size_t size), *__real_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size) {
    allocation_count++;
    return --until_failure == 0 ? NULL : __real_calloc(count, size);
}
void *__wrap_malloc(size_t size) {
    allocation_count++;
    return --until_failure == 0 ? NULL : __real_malloc(size);
}

static void get(void *to, size_t bytes) {
    if (fread(to, 1, bytes, stdin) != bytes) exit(2);
}

static int64_t get_number(void) {
    int64_t number;
    get(&number, sizeof number);
    return number;
}

static void put_number(int64_t number) {
    fwrite(&number, sizeof number, 1, stdout);
}

static void put_bytes(const void *bytes, size_t count) {
    put_number((int64_t)count);
    fwrite(bytes, 1, count, stdout);
}

static bool put_status(tb_status status, const tb_error *error) {
    put_number(status);
    if (status != TB_OK) put_bytes(error->message, strlen(error->message));
    return status == TB_OK;
}

static size_t bytes_of(const tb_array *array) {
    return (size_t)(tb_element_count(array) * tb_dtype_size(array->dtype));
}

/* The array ends `gap` elements before a page that cannot be touched, which also catches masked vector accesses. */
static void place(tb_array *array, int64_t gap) {
    const size_t page = (size_t)PAGE, needed = bytes_of(array) + (size_t)(gap * tb_dtype_size(array->dtype));
    const size_t usable = (needed / page + 1) * page;
    char *start = RESERVE(usable + 2 * page);
    if (!OPEN_UP(start + page, usable)) exit(3);
    mappings[mapping_count].start = start;
    mappings[mapping_count++].bytes = usable + 2 * page;
    array->data = memset(start + page + usable - needed, UNWRITTEN, needed);
    tb_set_dense_strides(array);
}

static bool is_small(const tb_array *array) {
    double count = 1;
    for (int32_t axis = 0; axis < array->rank; axis++) count *= (double)array->shape[axis] + 1;
    return count < (double)LARGEST_ARRAY;
}

/* With no arrays in the request, they are made to fit the plan, with `free_extent` wherever it leaves a choice. */
static bool get_inputs(const tb_backend_description *about, tb_backend_input *inputs, int64_t gap) {
    const int64_t free_extent = get_number(), given = get_number();
    for (size_t i = 0; i < about->input_count; i++) {
        const tb_spec *spec = &about->inputs[i].spec;
        tb_array *array = &inputs[i].array;
        *array = (tb_array){.dtype = spec->dtype, .rank = spec->rank};
        for (int32_t axis = 0; axis < spec->rank; axis++) {
            array->shape[axis] = given ? get_number() : spec->shape[axis] < 0 ? free_extent : spec->shape[axis];
        }
        if (!is_small(array)) return false;
        place(array, gap);
        if (given)
            get(array->data, bytes_of(array));
        else
            memset(array->data, 0, bytes_of(array));
    }
    return true;
}

static tb_draws get_draws(void) {
    static int64_t ids[1 << 16];
    tb_draws draws = {.seed = (uint64_t)get_number()};
    draws.has_step = get_number();
    draws.step = get_number();
    draws.first_id = draws.shared_id = get_number();
    const size_t count = (size_t)get_number();
    get(ids, count * sizeof *ids);
    draws.ids = count ? ids : NULL;
    return draws;
}

static void *run(void *argument) {
    caller *own = argument;
    own->call.inputs = own->inputs;
    own->call.outputs = own->outputs;
    own->status = BACKEND()->run(own->model, &own->call, &own->error);
    return NULL;
}

static bool leaves_outputs_alone(caller *own, const tb_backend_output *owned, size_t count) {
    for (size_t i = 0; i < count; i++) {
        own->outputs[i] = (tb_backend_output){.array = owned[i].array, .use = TB_RESULT_ARRAY};
        place(&own->outputs[i].array, 0);
    }
    run(own);
    for (const tb_backend_output *output = own->outputs; output < own->outputs + count; output++) {
        for (size_t at = 0; at < bytes_of(&output->array); at++) {
            if (((const char *)output->array.data)[at] != UNWRITTEN) return false;
        }
    }
    return true;
}

/* A copy of the array with its rows side by side, if it has them, and zeros after them. */
static tb_array with_pitch(const tb_array *array, bool has_rows, int64_t pitch) {
    if (!has_rows) return *array;
    tb_array copy = *array;
    copy.shape[0] = pitch;
    place(&copy, 0);
    memset(copy.data, 0, bytes_of(&copy));
    const int64_t size = tb_dtype_size(array->dtype), rows = array->shape[0], width = tb_element_count(array) / rows;
    for (int64_t at = 0; at < rows * width; at++)
        memcpy((char *)copy.data + (at % width * pitch + at / width) * size, (char *)array->data + at * size,
               (size_t)size);
    copy.shape[0] = rows;
    return copy;
}

/* Runs again with a pitch, if the engine would choose one, and says whether the results have the same bits. */
static bool agrees_with_pitch(const tb_backend_description *about, size_t count, caller *own,
                              const tb_backend_output *owned, int64_t *pitch) {
    const int64_t batch = about->batch_symbol, rows = own->inputs->array.shape[0];
    bool suits = BACKEND()->choose_pitch && about->input_count && about->inputs->spec.shape[0] == batch, agrees = true;
    for (size_t i = 0; i < about->input_count + about->output_count; i++) {
        const tb_spec *spec =
            &(i < about->input_count ? about->inputs + i : about->outputs + (i - about->input_count))->spec;
        for (int32_t axis = 1; axis < spec->rank; axis++) suits &= spec->shape[axis] != batch;
    }
    if (!(*pitch = suits ? BACKEND()->choose_pitch(own->model, rows) : 0)) return true;
    caller turned = *own;
    for (size_t i = 0; i < about->input_count; i++)
        turned.inputs[i].array = with_pitch(&own->inputs[i].array, about->inputs[i].spec.shape[0] == batch, *pitch);
    for (size_t i = 0; i < count; i++) {
        memset(turned.outputs[i].array.data = with_pitch(&owned[i].array, true, *pitch).data, UNWRITTEN,
               bytes_of(&owned[i].array));
    }
    turned.call.pitch = *pitch;
    run(&turned);
    for (size_t i = 0; i < count; i++) {
        const char *wanted = with_pitch(&owned[i].array, true, *pitch).data;
        const int64_t size = tb_dtype_size(owned[i].array.dtype);
        for (int64_t at = 0; at < tb_element_count(&owned[i].array) / rows * *pitch * size; at += *pitch * size)
            agrees &= !memcmp(wanted + at, (char *)turned.outputs[i].array.data + at, (size_t)(rows * size));
    }
    return agrees && turned.status == TB_OK;
}

/* A first run, into owned results, gives the shapes. Then every caller runs at once, into arrays of its own. */
static void answer_call(const tb_backend_description *about, const size_t *chosen, size_t count, caller *callers,
                        int64_t caller_count) {
    const tb_draws draws = get_draws();
    for (int64_t k = 0; k < caller_count; k++) callers[k].call.draws = draws;
    const int64_t gap = get_number();
    tb_backend_output owned[MOST_TENSORS];
    for (size_t i = 0; i < count; i++) {
        callers->outputs[i] =
            (tb_backend_output){.array.dtype = about->outputs[chosen[i]].spec.dtype, .use = TB_RESULT_OWNED};
    }
    if (get_inputs(about, callers->inputs, gap))
        run(callers);
    else
        callers->status = tb_fail(&callers->error, TB_ERROR_MEMORY, "too large for this test");
    memcpy(owned, callers->outputs, count * sizeof *owned);
    if ((callers->status == TB_ERROR_RUN || callers->status == TB_ERROR_VALUE) &&
        !leaves_outputs_alone(callers, owned, count))
        tb_fail(&callers->error, TB_ERROR_RUN, "a call that failed changed an output");
    if (put_status(callers->status, &callers->error)) {
        for (caller *own = callers; own < callers + caller_count; own++) {
            memmove(own->inputs, callers->inputs, sizeof own->inputs);
            for (size_t i = 0; i < count; i++) {
                own->outputs[i] = (tb_backend_output){.array = owned[i].array, .use = TB_RESULT_ARRAY};
                place(&own->outputs[i].array, gap);
            }
        }
        pthread_t threads[MOST_CALLERS];
        allocation_count = 0;
        for (int64_t k = 1; k < caller_count; k++) pthread_create(&threads[k], NULL, run, &callers[k]);
        run(callers);
        for (int64_t k = 1; k < caller_count; k++) pthread_join(threads[k], NULL);
        if (about->stateful) BACKEND()->commit(callers->model, &callers->error);
        int64_t pitch;
        bool all_agree = agrees_with_pitch(about, count, callers, owned, &pitch);
        put_number(allocation_count);
        put_number(callers->call.worker_bytes);
        put_number(pitch);
        for (caller *own = callers; own < callers + caller_count; own++) {
            for (size_t i = 0; i < count; i++) {
                all_agree &= own->status == TB_OK &&
                             !memcmp(own->outputs[i].array.data, owned[i].array.data, bytes_of(&owned[i].array));
            }
        }
        put_number(all_agree);
        put_number((int64_t)count);
        for (const tb_backend_output *output = callers->outputs; output < callers->outputs + count; output++) {
            put_number(output->array.dtype);
            put_bytes(output->array.shape, (size_t)output->array.rank * sizeof(int64_t));
            put_bytes(output->array.data, bytes_of(&output->array));
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (owned[i].release) owned[i].release(owned[i].owner);
    }
    for (; mapping_count > 0; mapping_count--)
        RELEASE(mappings[mapping_count - 1].start, mappings[mapping_count - 1].bytes);
}

static void answer_calls(void *model, const tb_backend_description *about, const size_t *chosen, size_t count,
                         int64_t caller_count, int64_t call_count) {
    static caller callers[MOST_CALLERS];
    for (int64_t k = 0; k < caller_count; k++) callers[k].model = model, callers[k].call = (tb_backend_call){0};
    while (call_count-- > 0) answer_call(about, chosen, count, callers, caller_count);
    for (int64_t k = 0; k < caller_count; k++) {
        if (callers[k].call.worker) BACKEND()->free_worker(model, callers[k].call.worker);
    }
}

static void answer_job(void) {
    const tb_backend *engine = BACKEND();
    tb_options options = TB_DEFAULT_OPTIONS;
    options.threads = get_number();
    const int64_t failing_allocation = get_number();
    options.device = getenv("DEVICE");
    const char *entry_name = (const char *[]){NULL, "tangent", "adjoint", "jacobian"}[get_number()];
    const int64_t caller_count = get_number(), only_output = get_number(), call_count = get_number();
    const size_t call_bytes = (size_t)get_number(), plan_bytes = (size_t)get_number();
    void *plan = malloc(plan_bytes), *model = NULL;
    get(plan, plan_bytes);
    until_failure = failing_allocation;
    tb_backend_description about = {0};
    tb_error error;
    tb_status status =
        engine->open(&(tb_backend_request){NULL, plan, plan_bytes, &options, NULL}, &model, &about, &error);
    free(plan);
    void *entry = model;
    if (status == TB_OK && entry_name) {
        about = (tb_backend_description){0};
        status = engine->entry(model, entry_name, &entry, &about, &error);
        if (status == TB_OK && !entry) status = tb_fail(&error, TB_ERROR_FILE, "there is no such entry");
    }
    size_t chosen[MOST_TENSORS], count = only_output < 0 ? about.output_count : 1;
    if (about.input_count > MOST_TENSORS || count > MOST_TENSORS) exit(4);
    for (size_t i = 0; i < count; i++) chosen[i] = only_output < 0 ? i : (size_t)only_output;
    if (status == TB_OK) status = engine->select_outputs(entry, chosen, count, &error);
    if (put_status(status, &error))
        answer_calls(entry, &about, chosen, count, caller_count, call_count);
    else
        for (size_t i = 0; i < call_bytes; i++) getchar();
    if (model) engine->close(model);
    until_failure = 0;
}

int main(void) {
#ifdef _WIN32
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
#endif
    for (int64_t jobs = get_number(); jobs > 0; jobs--) answer_job();
    return 0;
}
