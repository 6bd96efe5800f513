/* The sections in which a plan states things of itself: facts, units, bounds and an example. */
#include "reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define PARENT "parent"
#define STEPS "training steps"

/* Points the reader at a section, unless it has failed. False if there is none. */
static bool enter(tbp_reader *in, const char *name) {
    size_t bytes;
    if (in->at != in->end) tbp_fail(in, "bytes follow the content of a section");
    const unsigned char *content = in->fault ? NULL : tbp_find_section(in->plan, name, &bytes);
    if (content) in->at = content, in->end = content + bytes;
    return content;
}

static tbp_facts read_facts(tbp_reader *in, const char *section) {
    tbp_facts facts = {.count = enter(in, section) ? tbp_read_count(in, 8) : 0};
    facts.items = tbp_reserve(in, facts.count, sizeof *facts.items);
    for (uint32_t i = 0; i < facts.count && !in->fault; i++) {
        facts.items[i].key = tbp_read_text(in);
        facts.items[i].value = tbp_read_text(in);
    }
    return facts;
}

static tb_array *read_array(tbp_reader *in) {
    tb_array *array = tbp_reserve(in, 1, sizeof *array);
    if (!array) return NULL;
    array->dtype = tbp_read_dtype(in);
    array->rank = (int32_t)tbp_read_below(in, TB_MAX_RANK + 1);
    uint64_t bytes = (uint64_t)tb_dtype_size(array->dtype);
    for (int32_t axis = 0; axis < array->rank; axis++) {
        array->shape[axis] = tbp_read_below(in, UINT64_MAX);
        if (__builtin_mul_overflow(bytes, array->shape[axis], &bytes)) tbp_fail(in, "an array has no proper length");
    }
    const unsigned char *elements = tbp_take(in, bytes);
    if (!in->fault && (array->data = tbp_reserve(in, bytes, 1))) memcpy(array->data, elements, bytes);
    tb_set_dense_strides(array);
    return in->fault ? NULL : array;
}

static uint32_t tensor_count(const tbp_plan *plan) {
    return plan->entries->input_count + plan->entries->output_count;
}

static tb_array **read_arrays(tbp_reader *in, const char *section, bool are_numbers) {
    const tbp_plan *plan = in->plan;
    tb_array **arrays = tbp_reserve(in, tensor_count(plan), sizeof *arrays);
    for (uint32_t left = enter(in, section) ? tbp_read_count(in, 12) : 0; left > 0 && !in->fault; left--) {
        const uint32_t tensor = tbp_read_below(in, tensor_count(plan));
        const tb_array *array = arrays[tensor] = read_array(in);
        if (array && (are_numbers ? array->dtype != TB_FLOAT64 || array->rank > 0
                                  : array->dtype != plan->entries->storages[tensor].dtype))
            tbp_fail(in, "an array does not have its tensor's type");
    }
    return arrays;
}

static double greatest_finite(const tb_array *array) {
    double greatest = 0;
    for (int64_t at = 0; tbp_is_real(array->dtype) && at < tb_element_count(array); at++) {
        const double size = fabs(tbp_real_at(array, at));
        if (isfinite(size) && size > greatest) greatest = size;
    }
    return greatest;
}

static tb_array *scale_of(tbp_reader *in, const tb_array *example) {
    tb_array *scale = tbp_reserve(in, 1, sizeof *scale);
    double *value = tbp_reserve(in, 1, sizeof *value);
    if (!value) return NULL;
    *value = greatest_finite(example);
    *scale = (tb_array){.data = value, .dtype = TB_FLOAT64};
    return scale;
}

/* An output that training has made small is a difference of terms as large as ever, and has their rounding errors. */
double tbp_allowance(const tbp_plan *plan, uint32_t tensor) {
    if (!plan->tolerance[tensor]) return 0;
    const double first = tbp_real_at(plan->scale[tensor], 0), present = greatest_finite(plan->example[tensor]);
    return tbp_real_at(plan->tolerance[tensor], 0) * (first > present ? first : present);
}

tb_status tbp_read_statements(tbp_plan *plan, tb_error *error) {
    tbp_reader in = {.at = plan->file, .end = plan->file, .plan = plan};
    plan->about = read_facts(&in, "about");
    plan->meta = read_facts(&in, "meta");
    plan->units = read_facts(&in, "units");
    plan->lowest = read_arrays(&in, "lowest", false);
    plan->highest = read_arrays(&in, "highest", false);
    plan->example = read_arrays(&in, "example", false);
    plan->tolerance = read_arrays(&in, "tolerance", true);
    plan->scale = read_arrays(&in, "scale", true);
    enter(&in, "");
    for (uint32_t i = 0; i < tensor_count(plan) && !in.fault; i++) {
        plan->has_example |= plan->example[i] != NULL;
        if (plan->example[i] && plan->tolerance[i] && !plan->scale[i]) plan->scale[i] = scale_of(&in, plan->example[i]);
    }
    for (uint32_t i = 0; i < plan->entries->input_count && plan->has_example && !in.fault; i++) {
        if (!plan->example[i]) tbp_fail(&in, "the example lacks an input");
    }
    return tbp_status_of(&in, error);
}

const char *tbp_find_fact(const tbp_facts *facts, const char *key) {
    for (uint32_t i = 0; i < facts->count; i++) {
        if (strcmp(facts->items[i].key, key) == 0) return facts->items[i].value;
    }
    return NULL;
}

bool tbp_write_arrays(tbp_plan *plan, const char *section, const tb_array *const *arrays) {
    size_t count = 0, bytes = sizeof(uint32_t);
    for (uint32_t i = 0; i < tensor_count(plan); i++) {
        count += arrays[i] != NULL;
        if (arrays[i]) bytes += (3 + (size_t)arrays[i]->rank) * sizeof(uint32_t) + (size_t)tb_byte_count(arrays[i]);
    }
    unsigned char *at = tbp_make_section(plan, section, bytes);
    if (!at) return false;
    at = tbp_put_count(at, count);
    for (uint32_t i = 0; i < tensor_count(plan); i++) {
        const tb_array *array = arrays[i];
        if (!array) continue;
        at = tbp_put_count(tbp_put_count(tbp_put_count(at, i), (size_t)array->dtype), (size_t)array->rank);
        for (int32_t axis = 0; axis < array->rank; axis++) at = tbp_put_count(at, (size_t)array->shape[axis]);
        at = tbp_put(at, array->data, (size_t)tb_byte_count(array));
    }
    return true;
}

/* The parent stays the plan that the changes began from, so a restart leaves no trace in the file. */
bool tbp_write_descent(tbp_plan *plan) {
    const char *parent = tbp_find_fact(&plan->about, PARENT), *earlier = tbp_find_fact(&plan->about, STEPS);
    const uint64_t step_count = (earlier ? strtoull(earlier, NULL, 10) : 0) + plan->steps_taken;
    char steps[24];
    snprintf(steps, sizeof steps, "%" PRIu64, step_count);
    tbp_fact *facts = calloc((size_t)plan->about.count + 2, sizeof *facts);
    if (!facts) return false;
    size_t count = 0, bytes = sizeof(uint32_t);
    for (const tbp_fact *fact = plan->about.items; fact < plan->about.items + plan->about.count; fact++) {
        if (fact->value != parent && fact->value != earlier) facts[count++] = *fact;
    }
    facts[count++] = (tbp_fact){PARENT, parent ? parent : plan->sha256};
    if (step_count > 0) facts[count++] = (tbp_fact){STEPS, steps};
    for (size_t i = 0; i < count; i++) bytes += 2 * sizeof(uint32_t) + strlen(facts[i].key) + strlen(facts[i].value);
    unsigned char *at = tbp_make_section(plan, "about", bytes);
    if (at) at = tbp_put_count(at, count);
    for (size_t i = 0; at && i < count; i++) at = tbp_put_text(tbp_put_text(at, facts[i].key), facts[i].value);
    free(facts);
    return at;
}
