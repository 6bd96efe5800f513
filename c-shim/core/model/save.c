/* Writes a plan again, once training or its own state has changed it. */
#include "../../plan/plan.h"
#include "files/replace.h"
#include "model/change.h"
#include "model/entries.h"
#include "model/ranks.h"
#include "model/self_check.h"

static tb_status save(const tb_loaded *model, const char *path) {
    if (!*path) return TB_FAIL(TB_ERROR_ARGUMENT, "save was given no path. Give the name of a .tbm file.");
    tbp_plan *plan = model->description.plan;
    TB_TRY(model->backend->store(model->instance, tb_last_error()));
    if (plan->is_stateful || plan->steps_taken > 0) {
        TB_TRY(tb_renew_example(model));
        if (!tbp_write_descent(plan)) return TB_OUT_OF_MEMORY();
    }
    tbp_seal(plan);
    return tb_replace_plan(path, plan->file, plan->file_bytes);
}

tb_status tb_model_save(tb_model handle, const char *path) {
    tb_change change;
    TB_TRY(tb_begin_change(handle, &change));
    const tb_status status =
        change.model->description.stateful ? TB_OK : tb_require_entry(change.model, TB_BACKWARD, "save");
    return tb_end_change(&change, status ? status : tb_save_on_ranks(change.model, path ? path : "", save));
}
