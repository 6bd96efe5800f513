/* Brackets a function that changes a model: it has the model to itself, and no traps. */
#ifndef TB_CHANGE_H
#define TB_CHANGE_H

#include "model/model.h"
#include "platform/fp_state.h"

typedef struct tb_change {
    tb_loaded *model;
    tb_thread *thread;
    tb_fp_state caller;
} tb_change;

static inline tb_status tb_begin_change(tb_model handle, tb_change *change) {
    TB_TRY(tb_model_enter_alone(handle, &change->thread, &change->model));
    tb_fp_enter(&change->caller);
    return TB_OK;
}

/* Returns `status`. */
static inline tb_status tb_end_change(tb_change *change, tb_status status) {
    tb_fp_leave(&change->caller);
    atomic_store(&change->model->changer, NULL);
    tb_model_leave(change->thread);
    return status;
}

#endif
