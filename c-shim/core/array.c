#include "array.h"

#include "platform/platform.h"

#include <inttypes.h>

/* Far above any memory, and low enough that sums and conversions of sizes cannot overflow. */
static const int64_t most_bytes = INT64_C(1) << 52;

tb_array tb_dense_array(void *data, tb_dtype dtype, int32_t rank, const int64_t *shape) {
    tb_array array = {.data = data, .dtype = dtype, .rank = rank};
    if (rank < 0 || rank > TB_MAX_RANK) return array;
    for (int32_t axis = 0; axis < rank; axis++) array.shape[axis] = shape ? shape[axis] : -1;
    tb_set_dense_strides(&array);
    return array;
}

void *tb_alloc(size_t bytes) {
    void *memory = bytes > (size_t)most_bytes ? NULL : tb_os_allocate(bytes ? bytes : 1, TB_ALIGNMENT);
    /* Strided passes over a large array otherwise miss the TLB at every row. */
    if (memory && bytes >= 4 * TB_HUGE_PAGE) tb_os_use_huge_pages(memory, bytes);
    return memory;
}

void tb_free(void *memory) {
    tb_os_free(memory);
}

tb_status tb_measure_array(const tb_array *array, tb_span *span) {
    const int64_t element = tb_dtype_size(array->dtype);
    if (!element) return TB_FAIL(TB_ERROR_ARGUMENT, "has the type code %d, which is no tb_dtype", array->dtype);
    if (array->rank < 0 || array->rank > TB_MAX_RANK)
        return TB_FAIL(TB_ERROR_ARGUMENT, "has rank %d; ranks go from 0 to %d", array->rank, TB_MAX_RANK);
    int64_t bytes = element, below = 0, above = element;
    bool empty = false, too_large = false;
    for (int32_t axis = 0; axis < array->rank; axis++) {
        const int64_t extent = array->shape[axis];
        if (extent <= 1) {
            if (extent < 0) return TB_FAIL(TB_ERROR_ARGUMENT, "has the negative extent %" PRId64, extent);
            empty |= extent == 0;
            continue;
        }
        int64_t reach;
        too_large |= __builtin_mul_overflow(bytes, extent, &bytes);
        too_large |= __builtin_mul_overflow(array->strides[axis], extent - 1, &reach);
        if (reach < 0)
            too_large |= __builtin_add_overflow(below, reach, &below);
        else
            too_large |= __builtin_add_overflow(above, reach, &above);
    }
    if (too_large || bytes > most_bytes || above > most_bytes || below < -most_bytes)
        return TB_FAIL(TB_ERROR_MEMORY, "is larger than any memory; check its extents and strides");
    if (!empty && !array->data) return TB_FAIL(TB_ERROR_ARGUMENT, "has no memory; allocate it first");
    const uintptr_t start = (uintptr_t)array->data;
    *span = empty ? (tb_span){0, 0} : (tb_span){start + (uintptr_t)below, start + (uintptr_t)above};
    return TB_OK;
}

bool tb_has_odd_truths(const tb_array *array) {
    const unsigned char *bytes = array->data;
    unsigned char bits = 0;
    for (int64_t i = 0, count = tb_element_count(array); i < count; i++) bits |= bytes[i];
    return bits > 1;
}

void tb_mend_truths(const tb_array *array) {
    unsigned char *bytes = array->data;
    for (int64_t i = 0, count = tb_element_count(array); i < count; i++) bytes[i] = bytes[i] != 0;
}

tb_shape_text tb_format_shape(int32_t rank, const int64_t *shape, bool reversed) {
    tb_shape_text out = {"("};
    size_t used = 1;
    for (int32_t i = 0; i < rank; i++) {
        const int64_t extent = shape[reversed ? rank - 1 - i : i];
        const char *comma = i ? ", " : "";
        const size_t room = sizeof out.text - used;
        used += (size_t)(extent < 0 ? snprintf(out.text + used, room, "%s:", comma)
                                    : snprintf(out.text + used, room, "%s%" PRId64, comma, extent));
    }
    out.text[used] = ')';
    return out;
}
