#include "fusion.h"

/* An operator, and the one that computes an operand of it, which one kernel does in a single pass with the same bits.
 */
static const struct {
    uint32_t inner, outer, both;
} FUSIONS[] = {{TBP_MULTIPLY, TBP_ADD, TBN_MULTIPLY_THEN_ADD},
               {TBP_SUBTRACT, TBP_MULTIPLY, TBN_SUBTRACT_THEN_MULTIPLY},
               {TBP_ADD, TBP_RELU, TBN_ADD_THEN_RELU}};

/* `uses` counts the readers of each term. */
static tbp_term fuse(const tbp_term *terms, const uint32_t *uses, tbp_term term) {
    for (size_t i = 0; i < sizeof FUSIONS / sizeof *FUSIONS && term.kind == TBP_TERM_OPERATOR; i++) {
        for (int k = 0, last = tbp_arity(FUSIONS[i].outer) - 1; k <= last && term.index == FUSIONS[i].outer; k++) {
            const tbp_term *inner = &terms[term.operands[k]];
            if (inner->kind != TBP_TERM_OPERATOR || inner->index != FUSIONS[i].inner || uses[term.operands[k]] > 1)
                continue;
            const uint32_t a = inner->operands[0], b = inner->operands[1], c = last ? term.operands[!k] : b;
            return (tbp_term){.kind = TBP_TERM_OPERATOR, .index = FUSIONS[i].both, .operands = {a, b, c}};
        }
    }
    return term;
}

void tbn_fuse_terms(const tbp_step *planned, uint32_t known, uint32_t *uses, tbp_term *terms) {
    for (const tbp_term *term = planned->terms; term < planned->terms + planned->term_count; term++) {
        for (int k = 0; term->kind == TBP_TERM_OPERATOR && k < tbp_arity(term->index); k++) uses[term->operands[k]]++;
    }
    for (uint32_t i = 0; i < planned->term_count; i++) {
        terms[i] = i == known ? (tbp_term){.kind = TBP_TERM_INPUT} : planned->terms[i];
        if (planned->dtype != TB_INT64) terms[i] = fuse(terms, uses, terms[i]);
    }
}
