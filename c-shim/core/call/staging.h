/* Hands the operands to the back end: borrowed where it can take them, and through the arena where it cannot. */
#ifndef TB_STAGING_H
#define TB_STAGING_H

#include "model/worker.h"

/* Fills in the worker's back-end call. `padded_rows`, unless 0, is the batch that the runtime gets in place of the
 * operands' smaller one. */
tb_status tb_stage(const tb_loaded *model, tb_worker *worker, int64_t padded_rows);

/* Fails, and says why, if tb_stage or the back end would copy an input. */
tb_status tb_require_zero_copy(const tb_loaded *model, const tb_worker *worker, int64_t padded_rows);

static inline size_t tb_alignment_for(const tb_loaded *model, int32_t dtype) {
    return model->description.alignment ? model->description.alignment : (size_t)tb_dtype_size(dtype);
}

static inline bool tb_is_on_device(const tb_loaded *model, const void *address) {
    return model->backend->is_device_memory && address && model->backend->is_device_memory(model->instance, address);
}

tb_status tb_refuse_device_copy(const char *name);

#endif
