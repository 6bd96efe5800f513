/* Arithmetic on a file's own numbers, none of which is trusted. */
#include "plan.h"

bool tbn_evaluate(const tbn_size *size, const int64_t *values, int64_t *result) {
    const int64_t a = values[size->left], b = values[size->right];
    switch (size->kind) {
    case TBN_SIZE_ADD: return !__builtin_add_overflow(a, b, result);
    case TBN_SIZE_MULTIPLY: return !__builtin_mul_overflow(a, b, result);
    case TBN_SIZE_MIN: *result = a < b ? a : b; return true;
    case TBN_SIZE_MAX: *result = a < b ? b : a; return true;
    default:
        if (b <= 0) return false;
        *result = a / b - (a % b < 0);
        return true;
    }
}

int64_t tbn_count_elements(const uint32_t *shape, uint32_t rank, const int64_t *values) {
    /* The other extents of an empty shape are held to the limit too, so no part of a product can overflow. */
    int64_t count = 1;
    bool is_empty = false;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const int64_t extent = values[shape[axis]];
        if (extent == 0)
            is_empty = true;
        else if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > TBN_MAX_ELEMENTS)
            return -1;
    }
    return is_empty ? 0 : count;
}

bool tbn_is_in_bounds(const tbn_plan *plan, const tbn_view *view, const int64_t *values) {
    const int64_t count = tbn_count_elements(view->shape, view->rank, values);
    if (count <= 0) return count == 0;
    int64_t lowest = values[view->offset], highest = lowest;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        int64_t reach;
        if (__builtin_mul_overflow(values[view->shape[axis]] - 1, values[view->strides[axis]], &reach)) return false;
        int64_t *end = reach < 0 ? &lowest : &highest;
        if (__builtin_add_overflow(*end, reach, end)) return false;
    }
    return lowest >= 0 && highest < values[plan->storages[view->storage].length];
}
