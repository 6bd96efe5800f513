/* The constants that change: state, which each call of `predict` computes aside, and parameters. */
#include "model.h"

#include <string.h>

bool tbn_prepare_state(tbn_model *model) {
    tbp_plan *plan = &model->plan;
    if (!(model->next_state = tbp_allocate(&plan->allocations, plan->constant_count, sizeof(char *)))) return false;
    for (uint32_t i = 0; i < plan->constant_count; i++) {
        if (plan->constants[i].use != TBP_STATE) continue;
        const size_t bytes = tbp_constant_bytes(&plan->constants[i]);
        if (!tbn_keep_constant(&model->weights, i) ||
            !(model->next_state[i] = tbp_allocate(&plan->allocations, bytes, 1)))
            return false;
        memcpy(model->next_state[i], model->weights.decoded[i], bytes);
    }
    return true;
}

tb_status tbn_commit(void *opaque, tb_error *error) {
    (void)error;
    const tbn_model *model = opaque;
    for (uint32_t i = 0; i < model->plan.constant_count; i++) {
        if (model->next_state[i])
            memcpy(model->weights.decoded[i], model->next_state[i], tbp_constant_bytes(&model->plan.constants[i]));
    }
    return TB_OK;
}

tb_status tbn_store(void *opaque, tb_error *error) {
    tbn_model *model = opaque;
    const tbp_plan *plan = &model->plan;
    for (uint32_t i = 0; i < plan->constant_count; i++) {
        const tbp_constant *constant = &plan->constants[i];
        if (tbp_changes(constant) && model->weights.decoded[i])
            memcpy(plan->file + constant->at, model->weights.decoded[i], tbp_constant_bytes(constant));
    }
    return model->training ? tbn_store_optimizer(model, error) : TB_OK;
}
