#include "fusion.h"

/* An operator, and the one that computes an operand of it, which one kernel does in a single pass with the same bits.
 * The kernel takes the inner operands, and then the other outer one. The gates are those of recurrent cells. */
static const struct {
    uint32_t inner, outer, both;
    int first, last; /* the outer operands that the inner operator may give */
    int inner_arity;
} FUSIONS[] = {{TBP_MULTIPLY, TBP_ADD, TBN_MULTIPLY_THEN_ADD, 0, 1, 2},
               {TBP_SUBTRACT, TBP_MULTIPLY, TBN_SUBTRACT_THEN_MULTIPLY, 0, 1, 2},
               {TBP_ADD, TBP_RELU, TBN_ADD_THEN_RELU, 0, 0, 2},
               {TBP_ADD, TBP_SIGMOID, TBN_ADD_THEN_SIGMOID, 0, 0, 2},
               {TBP_SIGMOID, TBP_MULTIPLY, TBN_GATE, 0, 1, 1},
               {TBP_TANH, TBN_GATE, TBN_GATE_OF_TANH, 1, 1, 1},
               {TBN_GATE, TBP_ADD, TBN_GATE_THEN_ADD, 0, 1, 2}};

/* `uses` counts the readers of each term. */
static tbp_term fuse(const tbp_term *terms, const uint32_t *uses, tbp_term term) {
    for (size_t i = 0; i < sizeof FUSIONS / sizeof *FUSIONS && term.kind == TBP_TERM_OPERATOR; i++) {
        for (int k = FUSIONS[i].first; k <= FUSIONS[i].last && term.index == FUSIONS[i].outer; k++) {
            const tbp_term *inner = &terms[term.operands[k]];
            if (inner->kind != TBP_TERM_OPERATOR || inner->index != FUSIONS[i].inner || uses[term.operands[k]] > 1)
                continue;
            const uint32_t last = FUSIONS[i].last ? term.operands[!k] : inner->operands[1];
            term.index = FUSIONS[i].both;
            for (int at = 0; at < 3; at++) term.operands[at] = at < FUSIONS[i].inner_arity ? inner->operands[at] : last;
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
