#include "call/operands.h"

#include "tensor.h"

#include <inttypes.h>
#include <stdlib.h>

static inline void take_view(const tb_array *given, bool reversed, tb_array *view) {
    const int32_t rank = given->rank;
    view->data = given->data;
    view->dtype = given->dtype;
    view->rank = rank;
    for (int32_t axis = 0; axis < rank && rank <= TB_MAX_RANK; axis++) {
        const int32_t from = reversed ? rank - 1 - axis : axis;
        view->shape[axis] = given->shape[from];
        view->strides[axis] = given->strides[from];
    }
}

static inline bool fits_from(int32_t first_axis, const tb_spec *spec, const tb_array *array) {
    if (spec->rank != array->rank) return spec->rank == TB_ANY;
    for (int32_t axis = first_axis; axis < spec->rank; axis++)
        if (spec->shape[axis] >= 0 && spec->shape[axis] != array->shape[axis]) return false;
    return true;
}

static bool fits_transposed(const tb_spec *spec, const tb_array *array) {
    tb_array transposed;
    take_view(array, true, &transposed);
    return fits_from(0, spec, &transposed);
}

__attribute__((cold)) static tb_status refuse_shape(const tb_loaded *model, const tb_spec *spec,
                                                    const tb_array *array) {
    const bool reversed = model->reversed_axes;
    tb_fail(tb_last_error(), TB_ERROR_SHAPE, "has shape %s, but the model has %s.",
            tb_format_shape(array->rank, array->shape, reversed).text,
            tb_format_shape(spec->rank, spec->shape, reversed).text);
    if (fits_transposed(spec, array))
        tb_error_append(" Its axes are in the opposite order: transpose it, or generate with '--axes %s'.",
                        reversed ? "same" : "reversed");
    else if (spec->rank > 1 && !model->independent_rows && fits_from(1, spec, array))
        tb_error_append(" If only the batch differs and rows are independent, load with independent_rows.");
    return TB_ERROR_SHAPE;
}

tb_status tb_take_argument(const tb_loaded *model, const tb_argument *argument, tb_array *array) {
    if (argument->tensor) {
        const tb_owned *owned;
        if (tb_tensor_find(*argument->tensor, &owned)) {
            tb_error_prepend("cannot be read, as ");
            return TB_ERROR_HANDLE;
        }
        *array = owned->array;
    } else {
        take_view(&argument->array, model->reversed_axes, array);
    }
    return TB_OK;
}

static inline tb_status read_array(const tb_loaded *model, const tb_spec *spec, const tb_argument *argument,
                                   tb_operand *operand) {
    tb_array *array = &operand->array;
    TB_TRY(tb_take_argument(model, argument, array));
    TB_TRY(tb_measure_array(array, &operand->span));
    if (array->dtype != spec->dtype && !(tb_is_real(array->dtype) && tb_is_real(spec->dtype)))
        return TB_FAIL(TB_ERROR_ARGUMENT, "is %s, but the model has %s. Convert it first.", tb_dtype_name(array->dtype),
                       tb_dtype_name(spec->dtype));
    return fits_from(0, spec, array) ? TB_OK : refuse_shape(model, spec, array);
}

static tb_status naming(const char *role, const tb_spec *spec, tb_status status) {
    tb_error_prepend("%s '%s' ", role, spec->name);
    return status;
}

/* Compares an extent with the first one that has the same symbol. */
static tb_status check_symbol(const tb_loaded *model, const tb_worker *worker, size_t index, int32_t axis) {
    const tb_spec *specs = model->inputs.specs;
    const tb_array *array = &worker->inputs[index].array;
    for (size_t i = 0; i <= index; i++)
        for (int32_t other = 0; other < specs[i].rank; other++) {
            if (specs[i].shape[other] != specs[index].shape[axis]) continue;
            const tb_array *first = &worker->inputs[i].array;
            if (first->shape[other] == array->shape[axis]) return TB_OK;
            return TB_FAIL(TB_ERROR_SHAPE,
                           "input '%s' has shape %s and input '%s' has %s, but the model needs the extents %" PRId64
                           " and %" PRId64 " to be equal.",
                           specs[index].name, tb_format_shape(array->rank, array->shape, model->reversed_axes).text,
                           specs[i].name, tb_format_shape(first->rank, first->shape, model->reversed_axes).text,
                           array->shape[axis], first->shape[other]);
        }
    return TB_OK;
}

static tb_status check_symbols(const tb_loaded *model, const tb_worker *worker) {
    for (size_t i = 0; i < model->inputs.count; i++)
        for (int32_t axis = 0; axis < model->inputs.specs[i].rank; axis++)
            if (model->inputs.specs[i].shape[axis] < TB_ANY) TB_TRY(check_symbol(model, worker, i, axis));
    return TB_OK;
}

/* Interleaved sections of one array are legal outputs, so only a certain clash counts. */
static inline bool outputs_clash(const tb_operand *a, const tb_operand *b) {
    if (a->tensor) return a->tensor == b->tensor;
    return tb_spans_meet(a->span, b->span) &&
           (a->array.data == b->array.data || (tb_is_dense(&a->array) && tb_is_dense(&b->array)));
}

static inline tb_status find_overlaps(const tb_loaded *model, tb_worker *worker) {
    for (size_t o = 0; o < model->outputs.count; o++) {
        const tb_operand *output = &worker->outputs[o];
        for (size_t i = 0; i < model->inputs.count; i++)
            worker->inputs[i].overlapped |= tb_spans_meet(worker->inputs[i].span, output->span);
        for (size_t earlier = 0; earlier < o; earlier++)
            if (outputs_clash(output, &worker->outputs[earlier]))
                return TB_FAIL(TB_ERROR_ARGUMENT, "outputs '%s' and '%s' overlap. Give each its own memory.",
                               model->outputs.specs[earlier].name, model->outputs.specs[o].name);
    }
    return TB_OK;
}

tb_status tb_read_operands(const tb_loaded *model, tb_worker *worker, const tb_argument *inputs,
                           const tb_argument *outputs) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const tb_status status = read_array(model, &model->inputs.specs[i], &inputs[i], &worker->inputs[i]);
        if (status) return naming("input", &model->inputs.specs[i], status);
        worker->inputs[i].overlapped = false;
    }
    for (size_t i = 0; i < model->outputs.count; i++) {
        tb_operand *output = &worker->outputs[i];
        output->tensor = outputs[i].tensor;
        output->takes_result = output->tensor != NULL;
        output->span = (tb_span){0, 0};
        if (output->tensor) continue;
        const tb_status status = read_array(model, &model->outputs.specs[i], &outputs[i], output);
        if (status) return naming("output", &model->outputs.specs[i], status);
    }
    if (model->has_symbols) TB_TRY(check_symbols(model, worker));
    return find_overlaps(model, worker);
}

tb_status tb_refuse_output_shape(const tb_loaded *model, size_t index, const tb_array *given, int32_t rank,
                                 const int64_t *shape) {
    return TB_FAIL(TB_ERROR_SHAPE,
                   "output '%s' has shape %s, but the model gives %s for these inputs. Pass an array of that shape, "
                   "or a tb_tensor.",
                   model->outputs.specs[index].name,
                   tb_format_shape(given->rank, given->shape, model->reversed_axes).text,
                   tb_format_shape(rank, shape, model->reversed_axes).text);
}
