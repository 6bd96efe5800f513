/* The random numbers of docs/plan-format.md, which every back end must give alike. */
#ifndef TBP_RANDOM_H
#define TBP_RANDOM_H

#include "plan.h"

/* Output `index` of the SplitMix64 generator that starts from `state`. */
static inline uint64_t tbp_mix(uint64_t state, uint64_t index) {
    uint64_t z = state + (index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* A number's bits are tbp_mix(tbp_mix(this, its row's id), its place in the row). */
static inline uint64_t tbp_stream_state(const tb_draws *draws, uint32_t stream) {
    const uint64_t key = tbp_mix(draws->seed, draws->has_step);
    return tbp_mix(draws->has_step ? tbp_mix(key, (uint64_t)draws->step) : key, stream);
}

static inline uint64_t tbp_row_id(const tb_draws *draws, int64_t row) {
    return draws->ids ? (uint64_t)draws->ids[row] : (uint64_t)draws->first_id + (uint64_t)row;
}

/* For a step that has no rows. */
static inline uint64_t tbp_shared_id(const tb_draws *draws, const tbp_entry *entry) {
    return entry->drawn_rows == TBP_NONE ? tbp_row_id(draws, 0) : (uint64_t)draws->shared_id;
}

static inline float tbp_uniform_float32(uint64_t bits) {
    return (float)(int64_t)(bits >> 40 | 1) * 0x1p-24f;
}

static inline double tbp_uniform_float64(uint64_t bits) {
    return (double)(int64_t)(bits >> 11 | 1) * 0x1p-53;
}

#endif
