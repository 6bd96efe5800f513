/* tb_model_describe: what a model is, as lines of "key: value". */
#include "../../plan/plan.h"
#include "model/model.h"

#include <inttypes.h>

/* With no room, it only counts. */
typedef struct page {
    char *text;
    size_t room, length;
} page;

__attribute__((format(printf, 2, 3))) static void print(page *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t left = to->room > to->length ? to->room - to->length : 0;
    to->length += (size_t)vsnprintf(left ? to->text + to->length : NULL, left, format, arguments);
    va_end(arguments);
}

static void print_facts(page *to, const char *prefix, const tbp_facts *facts) {
    for (uint32_t i = 0; i < facts->count; i++)
        print(to, "%s%s: %s\n", prefix, facts->items[i].key, facts->items[i].value);
}

static void print_model(page *to, const tb_loaded *model, const char *runs_on) {
    const tbp_plan *plan = model->description.plan;
    if (model->path) print(to, "file: %s\n", model->path);
    print(to, "format: %s\n", tb_format_title(model->format));
    if (plan) {
        print(to, "plan sha256: %s\n", plan->sha256);
        print_facts(to, "", &plan->about);
        if (plan->steps_taken) print(to, "training steps since the load: %" PRIu64 "\n", plan->steps_taken);
        print_facts(to, "", &plan->meta);
        print_facts(to, "units of ", &plan->units);
        print(to, "example: %s\n", plan->has_example ? "passed at the load" : "none");
    }
    print(to, "runs on: %s%s", plan ? "" : "its own runtime, ", runs_on);
    if (!model->on_device) print(to, ", %" PRId64 " thread%s", model->threads, model->threads == 1 ? "" : "s");
}

static tb_status describe(const tb_loaded *model, char **text) {
    const char *runs_on = model->description.runs_on;
    if (!runs_on) TB_TRY(model->backend->version(&runs_on, tb_last_error()));
    page counted = {0};
    print_model(&counted, model, runs_on);
    if (!(*text = tb_alloc(counted.length + 1))) return TB_OUT_OF_MEMORY();
    print_model(&(page){*text, counted.length + 1, 0}, model, runs_on);
    return TB_OK;
}

tb_status tb_model_describe(tb_model handle, char **text) {
    if (!text) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_describe was given a null pointer");
    *text = NULL;
    tb_thread *thread;
    tb_loaded *model;
    TB_TRY(tb_model_enter(handle, &thread, &model));
    const tb_status status = describe(model, text);
    tb_model_leave(thread);
    return status;
}
