/* The random numbers of docs/plan-format.md, which every back end must give alike. */
#ifndef TBP_RANDOM_H
#define TBP_RANDOM_H

#include <stdint.h>

/* Output `index` of the SplitMix64 generator that starts from `state`. */
static inline uint64_t tbp_mix(uint64_t state, uint64_t index) {
    uint64_t z = state + (index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* A number's bits are tbp_mix(this, its place in the row). */
static inline uint64_t tbp_row_state(uint64_t seed, uint32_t stream, uint64_t row) {
    return tbp_mix(tbp_mix(tbp_mix(seed, 0), stream), row);
}

static inline float tbp_uniform_float32(uint64_t bits) {
    return (float)(int64_t)(bits >> 40 | 1) * 0x1p-24f;
}

static inline double tbp_uniform_float64(uint64_t bits) {
    return (double)(int64_t)(bits >> 11 | 1) * 0x1p-53;
}

/* From the operating system, for a load with no seed. */
uint64_t tbp_fresh_seed(void);

#endif
