/* Every rank makes the same collective calls in the same order, whatever fails on one of them. */
#include "model/ranks.h"

#include "../../plan/plan.h"
#include "platform/platform.h"
#include "tensorbridge_ranks.h"

#include <stdlib.h>
#include <string.h>

/* MPI counts in ints. */
#define LONGEST_MESSAGE ((size_t)1 << 30)

typedef struct communicator {
    int handle, rank, count;
} communicator;

/* Memory that a node's ranks share. */
typedef struct window {
    int handle;
    char *memory; /* null for none */
    size_t bytes;
} window;

struct tb_group {
    tb_backend_ranks for_backend; /* first, as its functions are given its address */
    tb_ranks calls;
    communicator all, node;
    window weights;
    bool has_own_layout; /* this rank's weights are not laid out as its node's are */
    size_t placed;       /* bytes of weights that this load has asked for so far */
};

static communicator split(const tb_ranks *calls, int whole, int colour) {
    communicator part;
    calls->split(whole, colour, &part.handle, &part.rank, &part.count);
    return part;
}

static int message_bytes(size_t left) {
    return (int)(left < LONGEST_MESSAGE ? left : LONGEST_MESSAGE);
}

static void broadcast(const tb_group *group, communicator among, int root, void *bytes, size_t count) {
    for (size_t at = 0; at < count; at += LONGEST_MESSAGE)
        group->calls.broadcast(among.handle, (char *)bytes + at, message_bytes(count - at), root);
}

static void sum(tb_backend_ranks *ranks, void *values, int64_t count, int32_t dtype) {
    const tb_group *group = (tb_group *)ranks;
    const size_t bytes = (size_t)(count * tb_dtype_size(dtype));
    for (size_t at = 0; at < bytes; at += LONGEST_MESSAGE)
        group->calls.sum(group->all.handle, (char *)values + at, message_bytes(bytes - at), dtype == TB_FLOAT64);
}

/* Also a barrier, after which each rank sees what the others wrote to a window. */
static bool holds_on_any(tb_group *group, bool condition) {
    double count = condition;
    atomic_thread_fence(memory_order_seq_cst);
    sum(&group->for_backend, &count, 1, TB_FLOAT64);
    atomic_thread_fence(memory_order_seq_cst);
    return count > 0;
}

tb_status tb_agree(tb_group *group, tb_status status) {
    if (tb_rank_count(group) == 1 || !holds_on_any(group, status)) return status;
    int first = 0;
    for (int end = group->all.count; end - first > 1;) {
        const int middle = first + (end - first) / 2;
        *(holds_on_any(group, status && group->all.rank < middle) ? &end : &first) = middle;
    }
    broadcast(group, group->all, first, &status, sizeof status);
    broadcast(group, group->all, first, tb_last_error(), sizeof(tb_error));
    tb_error_prepend("on rank %d, ", first);
    return status;
}

static window share(const tb_group *group, size_t bytes) {
    window made = {.bytes = bytes};
    void *memory;
    group->calls.share(group->node.handle, group->node.rank ? 0 : (int64_t)bytes + TB_ALIGNMENT, &made.handle, &memory);
    /* Each rank maps the same pages, so each finds the same offset. */
    made.memory = (char *)memory + (-(uintptr_t)memory & (TB_ALIGNMENT - 1));
    return made;
}

static void *place(tb_backend_ranks *ranks, uint32_t constant, size_t bytes, bool *is_filled) {
    (void)constant;
    tb_group *group = (tb_group *)ranks;
    const size_t at = group->placed;
    group->placed += (bytes / TB_ALIGNMENT + 1) * TB_ALIGNMENT;
    const bool is_shared = group->placed <= group->weights.bytes && !group->has_own_layout;
    *is_filled = is_shared && group->node.rank > 0;
    if (is_shared && !*is_filled) memset(group->weights.memory + at, 0, bytes);
    return is_shared ? group->weights.memory + at : NULL;
}

static uint64_t hash(uint64_t so_far, const char *text) {
    for (; text && *text; text++) so_far = (so_far ^ (unsigned char)*text) * 0x100000001b3; /* FNV-1a */
    return so_far * 0x100000001b3;
}

/* Stands for all that the layout of a plan's weights depends on. */
static uint64_t layout_of(const tb_options *options) {
    const char *instruction_set = NULL;
    tb_native_backend()->version(&instruction_set, tb_last_error());
    uint64_t layout = hash(1, instruction_set);
    for (size_t o = 0; options->outputs && o < options->output_count; o++)
        layout = hash(layout, options->outputs[o].name);
    return layout;
}

/* With no `memory`, it gives the file's size. */
static tb_status read_plan(const char *path, char *memory, uint64_t *bytes) {
    tb_os_file file;
    int64_t size;
    int cause = tb_os_open(path, &file, &size);
    if (!cause) {
        if (memory) cause = tb_os_read(file, memory, *bytes, 0);
        if (!memory) *bytes = (uint64_t)size;
        tb_os_close(file);
    }
    if (!cause) return TB_OK;
    return TB_FAIL(TB_ERROR_FILE, "the plan cannot be read (%s). Check the path and its permissions.",
                   tb_os_reason(cause));
}

static tb_status refuse_other_model(void) {
    return TB_FAIL(TB_ERROR_ARGUMENT, "the model is not the one that rank 0 was given. Give every rank the same, or "
                                      "give each model a communicator of its own.");
}

/* Puts rank 0's plan in a window on each node. A runtime reads its own files, so for those there is no window. */
static tb_status fetch_plan(tb_group *group, tb_model_source source, window *file) {
    const bool is_root = group->all.rank == 0, reads = is_root && source.path;
    tb_model_file found;
    uint64_t stated[] = {hash(1, source.path), source.byte_count};
    tb_status status = reads ? tb_identify(source.path, &found) : TB_OK;
    if (reads && !status && found.format == TB_FORMAT_PLAN) status = read_plan(found.path, NULL, &stated[1]);
    broadcast(group, group->all, 0, stated, sizeof stated);
    TB_TRY(tb_agree(group, stated[0] == hash(1, source.path) ? status : refuse_other_model()));
    if (stated[1] == 0) return TB_OK;
    *file = share(group, stated[1]);
    if (is_root && !reads) memcpy(file->memory, source.bytes, file->bytes);
    TB_TRY(tb_agree(group, reads ? read_plan(found.path, file->memory, &stated[1]) : TB_OK));
    const communicator peers = split(&group->calls, group->all.handle, group->node.rank);
    if (group->node.rank == 0) broadcast(group, peers, 0, file->memory, file->bytes);
    group->calls.release(peers.handle, false);
    holds_on_any(group, false);
    const bool differs =
        source.byte_count && (source.byte_count != file->bytes || memcmp(source.bytes, file->memory, file->bytes) != 0);
    return tb_agree(group, differs ? refuse_other_model() : TB_OK);
}

/* A node's first rank opens the plan to measure its weights, and again to fill their window. Then the others follow. */
static tb_status open_plan(tb_group *group, tb_model_source source, const tb_options *options, tb_matching matching,
                           tb_loaded **model) {
    const bool leads = group->node.rank == 0;
    TB_TRY(tb_agree(group, leads ? tb_open_model(source, options, matching, model) : TB_OK));
    uint64_t stated[] = {layout_of(options), group->node.count > 1 ? group->placed : 0};
    broadcast(group, group->node, 0, stated, sizeof stated);
    group->has_own_layout = stated[0] != layout_of(options);
    group->placed = 0;
    const bool fills = leads && stated[1] > 0;
    if (fills) tb_loaded_free(*model);
    if (stated[1] > 0) group->weights = share(group, stated[1]);
    TB_TRY(tb_agree(group, fills ? tb_open_model(source, options, matching, model) : TB_OK));
    return tb_agree(group, leads ? TB_OK : tb_open_model(source, options, matching, model));
}

static void leave(const tb_group *group) {
    if (group->weights.memory) group->calls.release(group->weights.handle, true);
    group->calls.release(group->node.handle, false);
    group->calls.release(group->all.handle, false);
}

static tb_status open_together(tb_group *group, tb_model_source source, const tb_options *options, tb_matching matching,
                               tb_loaded **model) {
    window file = {0};
    tb_status status = fetch_plan(group, source, &file);
    source.ranks = &group->for_backend;
    if (!status && file.memory) {
        source.bytes = file.memory;
        source.byte_count = file.bytes;
        status = open_plan(group, source, options, matching, model);
    } else if (!status) {
        status = tb_agree(group, tb_open_model(source, options, matching, model));
    }
    if (status && *model) tb_loaded_free(*model);
    if (file.memory) group->calls.release(file.handle, true);
    tb_os_trim_heap(); /* of the copy that measured the weights */
    return status;
}

tb_status tb_open_on_ranks(tb_model_source source, const tb_options *options, tb_matching matching, tb_loaded **model) {
    tb_group joined = {.calls = *options->ranks};
    joined.all = split(&joined.calls, joined.calls.comm, 0);
    joined.node = split(&joined.calls, joined.all.handle, TB_ANY);
    joined.for_backend = (tb_backend_ranks){joined.node.rank, joined.all.rank == 0, place, sum};
    tb_group *group = malloc(sizeof *group);
    tb_loaded *opened = NULL;
    tb_status status = tb_agree(&joined, group ? TB_OK : TB_OUT_OF_MEMORY());
    if (group) *group = joined;
    if (!status) status = open_together(group, source, options, matching, &opened);
    *model = status ? NULL : opened;
    if (!status)
        opened->group = group;
    else if (group)
        tb_free_group(group);
    else
        leave(&joined);
    return status;
}

static tb_status check_one_state(const tb_loaded *model) {
    const tb_status stored = model->backend->store(model->instance, tb_last_error());
    const uint32_t own = stored ? 0 : tbp_state_checksum(model->description.plan);
    uint32_t first = own;
    broadcast(model->group, model->group->all, 0, &first, sizeof first);
    if (stored || own == first) return stored;
    return TB_FAIL(TB_ERROR_ARGUMENT, "the model's state is not rank 0's, so one file would lose it. Load without "
                                      "comm, and have each rank save a file of its own.");
}

tb_status tb_save_on_ranks(const tb_loaded *model, const char *path,
                           tb_status (*save)(const tb_loaded *model, const char *path)) {
    tb_group *group = model->group;
    if (tb_rank_count(group) == 1) return save(model, path);
    uint64_t first = hash(1, path);
    broadcast(group, group->all, 0, &first, sizeof first);
    tb_status status = model->description.stateful ? check_one_state(model) : TB_OK;
    if (first != hash(1, path))
        status = TB_FAIL(TB_ERROR_ARGUMENT, "save was given another path than on rank 0, which alone writes. Give "
                                            "every rank the same, or load without comm.");
    TB_TRY(tb_agree(group, status));
    return tb_agree(group, group->all.rank == 0 ? save(model, path) : TB_OK);
}

int32_t tb_rank_count(const tb_group *group) {
    return group ? group->all.count : 1;
}

void tb_free_group(tb_group *group) {
    if (group) leave(group);
    free(group);
}
