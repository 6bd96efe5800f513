/* The optimiser and the gradient. The back end does the arithmetic. */
#include "model/change.h"
#include "model/entries.h"
#include "model/ranks.h"

#include <math.h>
#include <strings.h>

static tb_status begin(tb_model handle, const char *asked, tb_change *change) {
    TB_TRY(tb_begin_change(handle, change));
    const tb_status status = tb_require_entry(change->model, TB_BACKWARD, asked);
    return status ? tb_end_change(change, status) : TB_OK;
}

/* Checks the numbers, and gives the absent ones PyTorch's defaults. */
static tb_status complete(tb_optimizer *optimizer) {
    static const char *const names[] = {"sgd", "adam", "adamw"};
    enum { SGD, ADAM, ADAMW, UNKNOWN };
    int kind = SGD;
    while (kind < UNKNOWN && !(optimizer->name && strcasecmp(optimizer->name, names[kind]) == 0)) kind++;
    if (kind == UNKNOWN)
        return TB_FAIL(TB_ERROR_ARGUMENT, "there is no optimizer '%.100s'. Use 'adam', 'adamw' or 'sgd'.",
                       optimizer->name ? optimizer->name : "");
    optimizer->name = names[kind];
    const struct {
        const char *name;
        double *value, usual, above;
        bool applies;
    } numbers[] = {
        {"rate", &optimizer->rate, 1e-3, INFINITY, true},
        {"weight_decay", &optimizer->weight_decay, kind == ADAMW ? 1e-2 : 0, INFINITY, true},
        {"momentum", &optimizer->momentum, 0, INFINITY, kind == SGD},
        {"beta1", &optimizer->beta1, 0.9, 1, kind != SGD},
        {"beta2", &optimizer->beta2, 0.999, 1, kind != SGD},
        {"epsilon", &optimizer->epsilon, 1e-8, INFINITY, kind != SGD},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        double *value = numbers[i].value;
        if (*value == TB_ANY)
            *value = numbers[i].usual;
        else if (!numbers[i].applies)
            return TB_FAIL(TB_ERROR_ARGUMENT, "the optimizer '%s' has no %s. Leave it out.", optimizer->name,
                           numbers[i].name);
        else if (!(*value >= 0 && *value < numbers[i].above))
            return TB_FAIL(TB_ERROR_ARGUMENT, "%s must be 0 or more, and %s.", numbers[i].name,
                           numbers[i].above == 1 ? "below 1" : "finite");
    }
    if (optimizer->clip == TB_ANY || optimizer->clip > 0) return TB_OK;
    return TB_FAIL(TB_ERROR_ARGUMENT, "clip must be above 0. Leave it out for no limit.");
}

tb_status tb_model_set_optimizer(tb_model handle, const tb_optimizer *given) {
    if (!given) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_set_optimizer was given a null pointer");
    tb_optimizer optimizer = *given;
    tb_change change;
    TB_TRY(begin(handle, "set_optimizer", &change));
    tb_status status = complete(&optimizer);
    if (!status)
        status = change.model->backend->training->set_optimizer(change.model->instance, &optimizer, tb_last_error());
    return tb_end_change(&change, status);
}

tb_status tb_model_gradient(tb_model handle, tb_array *gradient) {
    if (!gradient) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_gradient was given a null pointer");
    tb_change change;
    TB_TRY(begin(handle, "gradient", &change));
    return tb_end_change(&change,
                         change.model->backend->training->gradient(change.model->instance, gradient, tb_last_error()));
}

tb_status tb_model_update(tb_model handle) {
    tb_change change;
    TB_TRY(begin(handle, "update", &change));
    const tb_loaded *model = change.model;
    const tb_status status = tb_agree(model->group, TB_OK);
    return tb_end_change(&change, status ? status : model->backend->training->update(model->instance, tb_last_error()));
}
