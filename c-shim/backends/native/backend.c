/* The native engine's table of functions: loading, describing and closing a plan. */
#define _POSIX_C_SOURCE 200809L
#include "model.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static tb_status version(const char **text, tb_error *error) {
    const tbn_instruction_set *set;
    const tb_status status = tbn_choose_instruction_set(&set, error);
    if (status == TB_OK) *text = set->name;
    return status;
}

static tb_status load_bytes(const unsigned char *file, size_t file_bytes, tbn_plan *plan, tb_error *error) {
    tb_status status = tbn_read_plan(file, file_bytes, plan, error);
    if (status == TB_OK) status = tbn_check_plan(plan, error);
    return status == TB_OK ? tbn_prepare_plan(plan, error) : status;
}

static tb_status unreadable(const char *cause, tb_error *error) {
    return tb_fail(error, TB_ERROR_FILE, "the plan cannot be read (%s). Check the path and its permissions.", cause);
}

static tb_status read_start(int file, unsigned char *to, size_t count, tb_error *error) {
    for (size_t done = 0; done < count;) {
        const ssize_t got = pread(file, to + done, count - done, (off_t)done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return unreadable(got == 0 ? "it shrank while it was read" : strerror(errno), error);
    }
    return TB_OK;
}

/* The header is checked first, so that a large file of another kind is not read. */
static tb_status load_open_file(int file, tbn_plan *plan, tb_error *error) {
    struct stat about;
    if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode)) return unreadable("it is not a plain file", error);
    unsigned char header[TBN_HEADER_BYTES];
    tb_status status = read_start(file, header, (size_t)tbn_least(about.st_size, sizeof header), error);
    if (status == TB_OK) status = tbn_check_header(header, (uint64_t)about.st_size, error);
    if (status != TB_OK) return status;
    unsigned char *bytes = malloc((size_t)about.st_size);
    status = bytes ? read_start(file, bytes, (size_t)about.st_size, error) : tbn_out_of_memory(error);
    if (status == TB_OK) status = load_bytes(bytes, (size_t)about.st_size, plan, error);
    free(bytes);
    return status;
}

static tb_status load_path(const char *path, tbn_plan *plan, tb_error *error) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return unreadable(strerror(errno), error);
    const tb_status status = load_open_file(file, plan, error);
    close(file);
    return status;
}

static tb_status describe(tbn_plan *plan, tb_backend_description *description, tb_error *error) {
    tb_backend_tensor *tensors = tbn_allocate(&plan->allocations, plan->port_count, sizeof *tensors);
    if (!tensors) return tbn_out_of_memory(error);
    for (uint32_t i = 0; i < plan->port_count; i++) {
        const tbn_storage *port = &plan->storages[i];
        tb_spec *spec = &tensors[i].spec;
        *spec = (tb_spec){port->name, port->dtype, (int32_t)port->rank, {0}};
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            const tbn_size *size = &plan->sizes[port->shape[axis]];
            spec->shape[axis] = size->is_fixed             ? plan->fixed[port->shape[axis]]
                                : size->kind == TBN_EXTENT ? TB_ANY - 1 - (int64_t)size->left
                                                           : TB_ANY;
        }
    }
    description->inputs = tensors;
    description->input_count = plan->input_count;
    description->outputs = tensors + plan->input_count;
    description->output_count = plan->port_count - plan->input_count;
    description->writes_outputs = true;
    if (plan->row_size != TBN_NONE && plan->sizes[plan->row_size].kind == TBN_EXTENT) {
        description->rows = TB_ROWS_INDEPENDENT;
        description->batch_symbol = TB_ANY - 1 - (int64_t)plan->sizes[plan->row_size].left;
    }
    return TB_OK;
}

static void close_model(void *opaque) {
    tbn_model *model = opaque;
    tbn_free_team(model->team);
    tbn_free_all(model->program.plan.allocations);
    free(model);
}

static tb_status open_model(const tb_backend_request *request, void **opaque, tb_backend_description *description,
                            tb_error *error) {
    tbn_model *model = calloc(1, sizeof *model);
    if (!model) return tbn_out_of_memory(error);
    tbn_plan *plan = &model->program.plan;
    tb_status status = request->path ? load_path(request->path, plan, error)
                                     : load_bytes(request->bytes, request->byte_count, plan, error);
    if (status == TB_OK) status = describe(plan, description, error);
    if (status == TB_OK && request->options->threads > 1 && plan->row_size != TBN_NONE &&
        !(model->team = tbn_create_team(request->options->threads))) {
        status = tbn_out_of_memory(error);
    }
    if (status == TB_OK)
        *opaque = model;
    else
        close_model(model);
    return status;
}

/* Where the rows are the only free extent, a plan that cannot run is refused at its load. */
static tb_status try_binding(const tbn_program *program, tb_error *error) {
    if (program->plan.extent_count > (program->plan.row_size != TBN_NONE)) return TB_OK;
    tbn_worker *worker = tbn_create_worker(program);
    const tb_status status = worker ? tbn_bind(worker, &worker->last_block, 1, error) : tbn_out_of_memory(error);
    tbn_free_worker(worker);
    return status;
}

static tb_status select_outputs(void *opaque, const size_t *indices, size_t count, tb_error *error) {
    tbn_model *model = opaque;
    tbn_program *program = &model->program;
    tbn_plan *plan = &program->plan;
    bool *is_read = tbn_allocate(&plan->allocations, plan->storage_count, sizeof(bool));
    program->is_borrowed = tbn_allocate(&plan->allocations, plan->port_count, sizeof(bool));
    program->is_needed = tbn_allocate(&plan->allocations, plan->step_count, sizeof(bool));
    model->result_ports = tbn_allocate(&plan->allocations, count, sizeof(uint32_t));
    if (!is_read || !program->is_borrowed || !program->is_needed || !model->result_ports)
        return tbn_out_of_memory(error);
    model->result_count = (uint32_t)count;
    for (uint32_t i = 0; i < plan->input_count; i++) program->is_borrowed[i] = true;
    for (size_t i = 0; i < count; i++) {
        const uint32_t port = model->result_ports[i] = plan->input_count + (uint32_t)indices[i];
        program->is_borrowed[port] = is_read[port] = true;
    }
    for (uint32_t i = plan->step_count; i-- > 0;) {
        const tbn_step *step = &plan->steps[i];
        program->is_needed[i] = is_read[step->views->storage];
        for (uint32_t k = 1; k < step->view_count && program->is_needed[i]; k++) is_read[step->views[k].storage] = true;
    }
    return try_binding(program, error);
}

static void free_worker(void *model, void *worker) {
    (void)model;
    tbn_free_worker(worker);
}

const tb_backend *tb_native_backend(void) {
    static const tb_backend backend = {.abi = TB_BACKEND_ABI,
                                       .version = version,
                                       .open = open_model,
                                       .select_outputs = select_outputs,
                                       .run = tbn_run_call,
                                       .free_worker = free_worker,
                                       .close = close_model,
                                       .obeys = TB_OBEYS_SEED};
    return &backend;
}
