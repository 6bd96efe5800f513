#include "harness.h"

static tb_status try_load(const tb_options *options) {
    tb_model model = {0};
    const tb_status status = tb_model_load(model_path("doubler"), options, &model);
    OK(tb_model_close(&model));
    return status;
}

/* On a plan. */
void test_refused_options(void) {
    const tb_options defaults = TB_DEFAULT_OPTIONS;
    tb_options options = defaults;
    options.signature = "flux";
    REFUSED(try_load(&options), TB_ERROR_ARGUMENT, "'signature' does not apply to a plan");
    options = defaults;
    options.tags = "serve";
    REFUSED(try_load(&options), TB_ERROR_ARGUMENT, "'tags'");
    options = defaults;
    options.operator_count = 1;
    REFUSED(try_load(&options), TB_ERROR_ARGUMENT, "empty path");
    options.operators = (const char *[]){"libops.so"};
    REFUSED(try_load(&options), TB_ERROR_ARGUMENT, "'operators'");
    options = defaults;
    options.device = "cpu";
    options.has_seed = true;
    OK(try_load(&options));
}
