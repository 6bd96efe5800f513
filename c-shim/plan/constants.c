/* How a constant's elements are stored. */
#include "reader.h"

static int64_t stored_size(const tbp_constant *constant) {
    return tb_dtype_size(constant->dtype) / (constant->encoding == TBP_PLAIN ? 1 : 2);
}

void tbp_read_elements(tbp_reader *in, tbp_constant *constant) {
    static const int32_t encoded_types[] = {[TBP_AS_FLOAT32] = TB_FLOAT64, [TBP_AS_BFLOAT16] = TB_FLOAT32};
    if (constant->encoding != TBP_PLAIN && constant->dtype != encoded_types[constant->encoding])
        tbp_fail(in, "a constant's encoding does not fit its type");
    if (constant->use == TBP_PARAMETER && (constant->encoding != TBP_PLAIN || !tbp_is_real(constant->dtype)))
        tbp_fail(in, "a parameter is not stored as plain reals");
    if (constant->use == TBP_STATE && constant->encoding != TBP_PLAIN) tbp_fail(in, "a state is encoded");
    in->plan->is_stateful |= constant->use == TBP_STATE;
    if (constant->length < 0 || constant->length > TBP_MAX_ELEMENTS) tbp_fail(in, "a constant has no proper length");
    constant->at = (size_t)(in->at - in->plan->file);
    if (!in->fault) tbp_take(in, (uint64_t)(constant->length * stored_size(constant)));
}

void tbp_decode(const tbp_plan *plan, const tbp_constant *constant, int64_t first, int64_t count, void *to) {
    const unsigned char *from = plan->file + constant->at + first * stored_size(constant);
    if (constant->encoding == TBP_PLAIN) {
        memcpy(to, from, (size_t)(count * stored_size(constant)));
    } else if (constant->encoding == TBP_AS_FLOAT32) {
        for (int64_t i = 0; i < count; i++) {
            float value;
            memcpy(&value, from + 4 * i, sizeof value);
            ((double *)to)[i] = value;
        }
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy((float *)to + i, (unsigned char[]){0, 0, from[2 * i], from[2 * i + 1]}, 4);
    }
}
