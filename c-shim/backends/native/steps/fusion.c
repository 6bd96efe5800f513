#include "fusion.h"

#define ROOT_OF_2 1.41421356237309504880

typedef struct formula {
    const tbp_term *terms;
    const uint32_t *uses;
    uint32_t known;
} formula;

/* The operands of a term that is `operator` and has no other reader, or null. */
static const uint32_t *inside(const formula *in, uint32_t at, tbp_operator operator) {
    const tbp_term *term = &in->terms[at];
    const bool fits = term->kind == TBP_TERM_OPERATOR && term->index == operator&& in->uses[at] == 1 && at != in->known;
    return fits ? term->operands : NULL;
}

static bool is_same(const formula *in, uint32_t a, uint32_t b) {
    const tbp_term *first = &in->terms[a], *second = &in->terms[b];
    return a == b || (first->kind == TBP_TERM_INPUT && second->kind == TBP_TERM_INPUT && first->index == second->index);
}

static bool is_number(const formula *in, uint32_t at, double value) {
    return in->terms[at].kind == TBP_TERM_CONSTANT && (float)in->terms[at].real == (float)value;
}

/* Of two operands in either order, the one that is not `value`; or TBP_NONE. */
static uint32_t beside(const formula *in, const uint32_t *pair, double value) {
    return !pair                           ? TBP_NONE
           : is_number(in, pair[1], value) ? pair[0]
           : is_number(in, pair[0], value) ? pair[1]
                                           : TBP_NONE;
}

/* Whether the term is x / `divisor`. */
static bool is_divided(const formula *in, uint32_t at, uint32_t x, double divisor) {
    const uint32_t *quotient = inside(in, at, TBP_DIVIDE);
    const uint32_t scaled = quotient && is_number(in, quotient[1], divisor)
                                ? quotient[0]
                                : beside(in, inside(in, at, TBP_MULTIPLY), 1 / divisor);
    return scaled != TBP_NONE && is_same(in, scaled, x);
}

/* erfc(-x / √2), or 1 + erf(x / √2) */
static bool is_twice_normal_cdf(const formula *in, uint32_t at, uint32_t x) {
    const uint32_t *erfc = inside(in, at, TBP_ERFC), term = beside(in, inside(in, at, TBP_ADD), 1);
    const uint32_t *erf = term == TBP_NONE ? NULL : inside(in, term, TBP_ERF);
    return erfc ? is_divided(in, *erfc, x, -ROOT_OF_2) : erf && is_divided(in, *erf, x, ROOT_OF_2);
}

/* The x of a product of x, a half and twice the normal distribution of x, in any order; or TBP_NONE. */
static uint32_t find_gelu(const formula *in, uint32_t nested, uint32_t other) {
    const uint32_t *pair = inside(in, nested, TBP_MULTIPLY);
    if (!pair) return TBP_NONE;
    const uint32_t factors[] = {pair[0], pair[1], other};
    for (int half = 0; half < 3; half++) {
        for (int k = 1; k < 3 && is_number(in, factors[half], 0.5); k++) {
            const uint32_t x = factors[(half + k) % 3];
            if (is_twice_normal_cdf(in, factors[(half + 3 - k) % 3], x)) return x;
        }
    }
    return TBP_NONE;
}

static tbp_term fused(uint32_t operator, uint32_t a, uint32_t b, uint32_t c) {
    return (tbp_term){.kind = TBP_TERM_OPERATOR, .index = operator, .operands = {a, b, c} };
}

tbp_term tbn_fuse(const tbp_step *planned, const uint32_t *uses, uint32_t known, uint32_t at, bool keeps_bits) {
    const formula in = {planned->terms, uses, known};
    const tbp_term *term = &planned->terms[at];
    if (term->kind != TBP_TERM_OPERATOR || planned->dtype == TB_INT64) return *term;
    const uint32_t *sum = term->index == TBP_RELU ? inside(&in, term->operands[0], TBP_ADD) : NULL;
    if (sum) return fused(TBN_ADD_THEN_RELU, sum[0], sum[1], sum[1]);
    for (int k = 0; k < 2; k++) {
        const uint32_t nested = term->operands[k], other = term->operands[!k];
        const uint32_t *product = inside(&in, nested, TBP_MULTIPLY), *sigmoid = inside(&in, nested, TBP_SIGMOID);
        if (term->index == TBP_ADD && product) return fused(TBN_MULTIPLY_THEN_ADD, product[0], product[1], other);
        if (term->index != TBP_MULTIPLY) continue;
        if (sigmoid && is_same(&in, *sigmoid, other)) return fused(TBN_SILU, other, other, other);
        const uint32_t x = keeps_bits || planned->dtype != TB_FLOAT32 ? TBP_NONE : find_gelu(&in, nested, other);
        if (x != TBP_NONE) return fused(TBN_GELU, x, x, x);
    }
    return *term;
}
