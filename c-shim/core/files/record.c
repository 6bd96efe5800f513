/* A set is one file for each tensor, whose rows belong together. A process takes the first number that is free in
 * the folder, and the next one when a row's shape, or an input with no rows, changes. */
#include "files/record.h"

#include "files/npy_file.h"
#include "model/change.h"
#include "model/fields.h"
#include "model/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_NAME_BYTES = 200 };

typedef struct recorded {
    size_t variable;
    char name[MOST_NAME_BYTES + 32];
    tb_npy_file file;
} recorded;

struct tb_recorder {
    pthread_mutex_t lock;
    char folder[TB_PATH_MAX];
    uint32_t forks;
    int64_t every;
    _Atomic int64_t calls, room; /* rows that may still be written */
    int64_t set, rows;           /* the open set's number, from 1, and its rows */
    size_t count, open_count;
    tb_os_file *growing; /* room for each tensor's, after them */
    recorded tensors[];
};

static void path_of(const tb_recorder *recorder, const recorded *tensor, char *path, size_t size) {
    if (recorder->set > 1)
        snprintf(path, size, "%s/%s.%" PRId64 ".npy", recorder->folder, tensor->name, recorder->set);
    else
        snprintf(path, size, "%s/%s.npy", recorder->folder, tensor->name);
}

static void close_set(tb_recorder *recorder, bool remove) {
    char path[2 * TB_PATH_MAX];
    for (; recorder->open_count; recorder->open_count--) {
        const recorded *tensor = &recorder->tensors[recorder->open_count - 1];
        tb_os_close(tensor->file.handle);
        path_of(recorder, tensor, path, sizeof path);
        if (remove) tb_os_remove(path);
    }
}

static int open_set(tb_recorder *recorder) {
    char path[2 * TB_PATH_MAX];
    int cause;
    do {
        recorder->set++;
        for (cause = 0; !cause && recorder->open_count < recorder->count; recorder->open_count += !cause) {
            path_of(recorder, &recorder->tensors[recorder->open_count], path, sizeof path);
            cause = tb_npy_create(&recorder->tensors[recorder->open_count].file, path);
        }
        if (cause) close_set(recorder, true);
    } while (cause == EEXIST);
    recorder->rows = 0;
    return cause;
}

/* The rows of this run, or TB_ANY if its outputs have none or they do not come first, so that the whole run is one row.
 */
static int64_t count_rows(const tb_loaded *model, const tb_recorder *recorder, const tb_array *arrays) {
    int64_t rows = TB_ANY;
    for (const recorded *tensor = recorder->tensors; tensor < recorder->tensors + recorder->count; tensor++) {
        const tb_array *array = &arrays[tensor->variable];
        const bool batched = model->variables[tensor->variable].batched && array->rank > 0;
        if (batched && model->variables[tensor->variable].batch_axis != 0) return TB_ANY;
        if (batched ? rows != TB_ANY && rows != array->shape[0] : tensor->variable >= model->description.input_count)
            return TB_ANY;
        if (batched) rows = array->shape[0];
    }
    return rows;
}

static tb_npy_file form_for(const tb_loaded *model, size_t variable, const tb_array *array, bool stacks) {
    tb_npy_file file = {.like = *array, .stacks = stacks, .grows = stacks || model->variables[variable].batched};
    if (file.grows && !stacks) file.like.shape[0] = 0;
    return file;
}

static bool continues_set(const tb_loaded *model, const tb_recorder *recorder, const tb_array *arrays, bool stacks) {
    for (const recorded *tensor = recorder->tensors; tensor < recorder->tensors + recorder->open_count; tensor++) {
        const tb_array *array = &arrays[tensor->variable];
        const tb_npy_file wanted = form_for(model, tensor->variable, array, stacks), *file = &tensor->file;
        if (file->stacks != stacks || !tb_same_shape(&file->like, &wanted.like) ||
            (!file->grows && !tb_npy_holds(file, array)))
            return false;
    }
    return recorder->open_count;
}

/* All the data come before any header, so that a kill between two writes leaves every file whole. */
static int append(const tb_loaded *model, tb_recorder *recorder, const tb_array *arrays) {
    const int64_t given = count_rows(model, recorder, arrays), room = recorder->room;
    const bool stacks = given == TB_ANY;
    const int64_t rows = stacks ? room > 0 : given < room ? given : room;
    recorded *const first = recorder->tensors, *const end = first + recorder->count;
    int cause = 0;
    if (!rows) return 0;
    if (!continues_set(model, recorder, arrays, stacks)) {
        close_set(recorder, false);
        for (recorded *tensor = first; tensor < end; tensor++)
            tensor->file = form_for(model, tensor->variable, &arrays[tensor->variable], stacks);
        if ((cause = open_set(recorder))) return cause;
    }
    for (const recorded *tensor = first; tensor < end && !cause; tensor++) {
        tb_array array = arrays[tensor->variable];
        if (tensor->file.grows && !stacks) array.shape[0] = rows;
        if (tensor->file.grows || !recorder->rows) cause = tb_npy_write(&tensor->file, recorder->rows, &array);
    }
    size_t growing = 0;
    for (const recorded *tensor = first; tensor < end; tensor++)
        if (tensor->file.grows) recorder->growing[growing++] = tensor->file.handle;
    if (!cause && (cause = tb_npy_set_rows(recorder->growing, growing, recorder->rows + rows)))
        tb_npy_set_rows(recorder->growing, growing, recorder->rows);
    for (const recorded *tensor = first; tensor < end && cause; tensor++) tb_npy_cut(&tensor->file, recorder->rows);
    if (cause) close_set(recorder, recorder->rows == 0);
    recorder->rows += rows;
    recorder->room -= rows;
    return cause;
}

bool tb_record_wants_call(tb_recorder *recorder) {
    return recorder && recorder->room > 0 && atomic_fetch_add(&recorder->calls, 1) % recorder->every == 0;
}

tb_status tb_record(const tb_loaded *model, const tb_array *arrays) {
    tb_recorder *recorder = model->recorder;
    if (recorder->forks != tb_fork_count())
        return TB_FAIL(TB_ERROR_FILE,
                       "the record's files are those of the process that forked this one. Call record again.");
    for (const recorded *tensor = recorder->tensors; tensor < recorder->tensors + recorder->count; tensor++)
        if (!arrays[tensor->variable].dtype)
            return TB_FAIL(TB_ERROR_ARGUMENT, "the record needs the output '%s', whose shape is not known. Pass it.",
                           model->variables[tensor->variable].spec.name);
    pthread_mutex_lock(&recorder->lock);
    const int cause = append(model, recorder, arrays);
    if (cause) recorder->room = 0;
    pthread_mutex_unlock(&recorder->lock);
    if (!cause) return TB_OK;
    return TB_FAIL(TB_ERROR_FILE,
                   "cannot record in '%.800s' (%s). The earlier rows are safe, and the recording has ended. Make room, "
                   "and call record again.",
                   recorder->folder, tb_os_reason(cause));
}

static bool name_is_used(const tb_recorder *recorder, const char *name) {
    for (size_t i = 0; i < recorder->count; i++)
        if (strcasecmp(recorder->tensors[i].name, name) == 0) return true;
    return tb_os_reserves_name(name);
}

/* A tensor's name is the model's, and must not be able to lead out of the folder. */
static void add_tensor(tb_recorder *recorder, size_t variable, const char *given, bool is_input) {
    recorded *tensor = &recorder->tensors[recorder->count];
    size_t length = 0;
    for (; given[length] && length < MOST_NAME_BYTES; length++) {
        const char c = given[length];
        tensor->name[length] = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') ? c : '_';
    }
    if (!is_input && name_is_used(recorder, tensor->name)) strcpy(tensor->name + length, "_out");
    for (size_t n = 2; !*tensor->name || name_is_used(recorder, tensor->name); n++)
        sprintf(tensor->name + length, "_%zu", n);
    tensor->variable = variable;
    recorder->count++;
}

static int make_folder(const char *folder, char *resolved) {
    char path[TB_PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", folder) >= TB_PATH_MAX) return ENAMETOOLONG;
    int cause = 0;
    /* A failure does not end this, as a server's name is no folder and cannot be made. */
    for (char *slash = strpbrk(path + 1, TB_SEPARATORS); slash; slash = strpbrk(slash + 1, TB_SEPARATORS)) {
        const char separator = *slash;
        *slash = '\0';
        const int own = tb_os_exists(path) ? 0 : tb_os_make_folder(path);
        if (own != ENOENT || !cause) cause = own;
        *slash = separator;
    }
    if (!cause || cause == EEXIST) cause = tb_os_real_path(path, resolved);
    return cause ? cause : tb_os_check_writable(resolved);
}

static tb_status create_recorder(const tb_loaded *model, const char *folder, int64_t every, int64_t most,
                                 tb_recorder **created) {
    if (!*folder) return TB_FAIL(TB_ERROR_ARGUMENT, "record was given an empty name. Give a folder.");
    if (every < 1 || most < TB_ANY)
        return TB_FAIL(TB_ERROR_ARGUMENT, "record needs 'every' to be 1 or more, and 'most' to be 0 or more.");
    tb_recorder *recorder =
        calloc(1, sizeof *recorder + tb_variable_count(model) * (sizeof(recorded) + sizeof(tb_os_file)));
    if (!recorder) return TB_OUT_OF_MEMORY();
    recorder->growing = (tb_os_file *)(recorder->tensors + tb_variable_count(model));
    const int cause = make_folder(folder, recorder->folder);
    if (cause) {
        free(recorder);
        return TB_FAIL(TB_ERROR_FILE, "cannot record in '%.800s' (%s). Give a folder that you may write to.", folder,
                       tb_os_reason(cause));
    }
    pthread_mutex_init(&recorder->lock, NULL);
    recorder->forks = tb_fork_count();
    recorder->every = every;
    recorder->room = most == TB_ANY ? INT64_MAX : most;
    for (size_t v = 0; v < tb_variable_count(model); v++)
        if (model->variables[v].field_count)
            add_tensor(recorder, v, model->variables[v].spec.name, v < model->description.input_count);
    *created = recorder;
    return TB_OK;
}

void tb_recorder_free(tb_recorder *recorder) {
    if (!recorder) return;
    if (recorder->forks == tb_fork_count()) close_set(recorder, false);
    free(recorder);
}

tb_status tb_model_record(tb_model handle, const char *folder, int64_t every, int64_t most) {
    tb_change change;
    TB_TRY(tb_begin_change(handle, &change));
    tb_loaded *model = change.model;
    tb_recorder *recorder = NULL;
    const tb_status status = folder ? create_recorder(model, folder, every, most, &recorder) : TB_OK;
    if (status) return tb_end_change(&change, status);
    tb_recorder_free(model->recorder);
    model->recorder = recorder;
    tb_forget_calls(model);
    return tb_end_change(&change, TB_OK);
}
