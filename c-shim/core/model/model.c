/* Models' handles, and what can be asked through one. */
#include "model/model.h"

#include "files/record.h"
#include "model/entries.h"
#include "model/ranks.h"
#include "model/worker.h"
#include "platform/fp_state.h"
#include "platform/platform.h"

#include <stdlib.h>

#define STALE "the model was closed or swapped through another copy of its handle. Load it again."

static tb_status announce(tb_model handle, tb_thread **thread, tb_loaded **model) {
    *thread = tb_own_thread ? tb_own_thread : tb_enrol_thread();
    if (!*thread) return TB_FAIL(TB_ERROR_MEMORY, "more than %d threads are calling models", TB_MAX_THREADS);
    if ((*model = tb_announce(*thread, handle))) return TB_OK;
    tb_model_leave(*thread);
    return TB_FAIL(TB_ERROR_HANDLE, "%s", handle.id ? STALE : "no model is loaded. Call load first.");
}

static tb_status pause_for(const tb_thread *changer, tb_thread *thread) {
    if (!changer || !changer->vanished) {
        tb_os_sleep();
        return TB_OK;
    }
    atomic_store(&thread->state, TB_RUNNING);
    tb_model_leave(thread);
    return TB_FAIL(TB_ERROR_HANDLE, "this process was forked while another thread changed the model. Load it again.");
}

tb_status tb_model_enter(tb_model handle, tb_thread **thread, tb_loaded **model) {
    TB_TRY(announce(handle, thread, model));
    while (atomic_load(&(*model)->changer)) {
        atomic_store(&(*thread)->state, TB_WAITS_TO_CALL);
        for (const tb_thread *changer; (changer = atomic_load(&(*model)->changer));)
            TB_TRY(pause_for(changer, *thread));
        atomic_store(&(*thread)->state, TB_RUNNING);
    }
    return TB_OK;
}

tb_status tb_model_enter_alone(tb_model handle, tb_thread **thread, tb_loaded **model) {
    TB_TRY(announce(handle, thread, model));
    atomic_store(&(*thread)->state, TB_WAITS_TO_CHANGE);
    /* Calls that the last change held up go first, or a loop of training steps would starve them. */
    tb_wait_for_others(handle.id, TB_WAITS_TO_CALL);
    for (tb_thread *changer = NULL; !atomic_compare_exchange_strong(&(*model)->changer, &changer, *thread);
         changer = NULL)
        TB_TRY(pause_for(changer, *thread));
    atomic_store(&(*thread)->state, TB_RUNNING);
    tb_wait_for_others(handle.id, TB_RUNNING);
    return TB_OK;
}

void tb_loaded_free(tb_loaded *model) {
    for (uint32_t i = 0; i < tb_thread_count(); i++) tb_worker_free(model, atomic_load(&model->workers[i]));
    if (model->backend) model->backend->close(model->instance);
    tb_recorder_free(model->recorder);
    tb_free_entries(model);
    tb_free_fields(model);
    free(model->path);
    tb_side_free(&model->inputs);
    tb_side_free(&model->outputs);
    tb_free_group(model->group);
    free(model);
}

static bool close_by_id(uint64_t id) {
    tb_loaded *model = tb_handle_take(TB_MODEL_HANDLE, id);
    if (!model) return false;
    tb_wait_for_others(id, TB_RUNNING | TB_WAITS_TO_CALL | TB_WAITS_TO_CHANGE);
    tb_fp_state caller;
    tb_fp_enter(&caller);
    /* A forked child lacks the threads that a runtime would wait for, and one of them may have held its locks. */
    if (model->forks == tb_fork_count()) tb_loaded_free(model);
    tb_fp_leave(&caller);
    return true;
}

tb_status tb_model_publish(tb_loaded *model, tb_model *handle) {
    const uint64_t id = tb_handle_create(TB_MODEL_HANDLE, model), old = handle->id;
    if (!id) return TB_OUT_OF_MEMORY();
    handle->id = id;
    close_by_id(old);
    return TB_OK;
}

tb_status tb_model_close(tb_model *handle) {
    if (!handle) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_close was given a null pointer");
    const uint64_t id = handle->id;
    handle->id = 0;
    return !id || close_by_id(id) ? TB_OK : TB_FAIL(TB_ERROR_HANDLE, STALE);
}

static tb_status list_specs(tb_model handle, bool inputs, const tb_spec **specs, size_t *count) {
    if (!specs || !count) return TB_FAIL(TB_ERROR_ARGUMENT, "a list of tensors was asked for with a null pointer");
    tb_thread *thread;
    tb_loaded *model;
    TB_TRY(tb_model_enter(handle, &thread, &model));
    const tb_side *side = inputs ? &model->inputs : &model->outputs;
    *specs = side->specs;
    *count = side->count;
    tb_model_leave(thread);
    return TB_OK;
}

tb_status tb_model_inputs(tb_model model, const tb_spec **specs, size_t *count) {
    return list_specs(model, true, specs, count);
}

tb_status tb_model_outputs(tb_model model, const tb_spec **specs, size_t *count) {
    return list_specs(model, false, specs, count);
}

tb_status tb_model_stats(tb_model handle, tb_stats *stats) {
    if (!stats) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_stats was given a null pointer");
    *stats = (tb_stats){.size = sizeof *stats};
    tb_thread *thread;
    tb_loaded *model;
    TB_TRY(tb_model_enter(handle, &thread, &model));
    for (uint32_t i = 0; i < tb_thread_count(); i++) tb_worker_add_stats(atomic_load(&model->workers[i]), stats);
    tb_model_leave(thread);
    return TB_OK;
}
