/* Two bfloat16 numbers in the place of one float32. The portable set does by hand what AVX512-BF16 has an instruction
 * for, so that all the rest is tested on any processor. */

INLINE vec paired(vec low, vec high) {
    return (vec)((bits)low >> 16 | (bits)high);
}

static void pair_neighbours(void *floats, int64_t pairs) {
#define FIRST_OF_PAIR(lane) 2 * lane
#define SECOND_OF_PAIR(lane) 2 * lane + 1
    real *all = floats;
    for (int64_t at = 0; at < pairs; at += LANES) {
        const int64_t left = 2 * (pairs - at);
        const vec a = load_first(all + 2 * at, left),
                  b = left > LANES ? load_first(all + 2 * at + LANES, left - LANES) : a;
        store_first(all + at, paired(SHUFFLE_TWO(a, b, FIRST_OF_PAIR), SHUFFLE_TWO(a, b, SECOND_OF_PAIR)), pairs - at);
    }
}

static void pair_steps(const tbn_strips *strips, int64_t depth) {
    for (int64_t strip = 0; strip < strips->plain_count; strip++) {
        real *steps = (real *)(void *)strips->data + strip * strips->length + LANES;
        for (int64_t step = 0; step < depth; step += 2) {
            const vec second = step + 1 < depth ? load(steps + (step + 1) * LANES) : splat(0);
            store(steps + step / 2 * LANES, paired(load(steps + step * LANES), second));
        }
    }
}

/* sum + a * b, where each lane of `a` and `b` is a pair. */
INLINE vec add_pairs(vec a, vec b, vec sum) {
#ifdef SET_AVX512
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    sum += (vec)((bits)a & 0xffff0000) * (vec)((bits)b & 0xffff0000);
    return sum + (vec)((bits)a << 16) * (vec)((bits)b << 16);
#endif
}
