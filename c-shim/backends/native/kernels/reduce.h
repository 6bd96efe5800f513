/* Reductions, which also serve pooling and depthwise convolution. */

#define SUM_OF_PRODUCTS (TBP_BY_MAX + 1)
/* Vectors that are reduced side by side, to hide the latency of each. */
#define CHAINS 4
#define LINES 8
#define SLIDING_LINES (VECTOR_REGISTERS == 32 ? 12 : 8)
#define WIDEST_WINDOW 7
#define ODD(lane) (2 * lane + 1) % LANES

INLINE real identity_of(int kind) {
    return kind == TBP_BY_PRODUCT ? 1 : kind == TBP_BY_MIN ? INFINITY : kind == TBP_BY_MAX ? -INFINITY : 0;
}

INLINE vec combine(int kind, vec a, vec b) {
    return kind == TBP_BY_PRODUCT ? a * b
           : kind == TBP_BY_MIN   ? lesser_of(a, b)
           : kind == TBP_BY_MAX   ? greater_of(a, b)
                                  : a + b;
}

static __attribute__((noinline)) vec load_scattered(const real *from, int64_t stride, int64_t count) {
#define AT_STRIDE(lane) from[(lane < count ? lane : 0) * stride]
    return (vec){EACH_LANE(AT_STRIDE)};
}

INLINE vec load_strided(const real *from, int64_t stride, int64_t count) {
    return stride == 1 ? load_first(from, count) : stride == 0 ? splat(*from) : load_scattered(from, stride, count);
}

/* Where a line's outputs and terms start. */
typedef struct line {
    real *output, *errors;
    const real *a, *b;
} line;

static void write_slowly(const tbn_reduce_job *job, real *to, real *errors, vec results, int64_t count) {
    const vec earlier = job->continues ? load_strided(to, job->output_stride, count) : splat(0);
    if (job->continues && job->errors) {
        /* Kahan's summation. A sum that is not finite has no error. */
        const vec added = results + load_first(errors, count);
        results = earlier + added;
        store_first(errors, WHERE(magnitude(results) < (real)INFINITY, added - (results - earlier), splat(0)), count);
    } else if (job->continues) {
        results = combine(job->combiner, earlier, results);
    }
    if (job->output_stride == 1) store_first(to, results, count);
    for (int lane = 0; job->output_stride != 1 && lane < LANES && lane < count; lane++)
        to[lane * job->output_stride] = results[lane];
}

INLINE void write_outputs(const tbn_reduce_job *job, line at, int64_t first, vec results, int64_t count) {
    if (job->continues || job->output_stride != 1)
        write_slowly(job, at.output + first * job->output_stride, job->errors ? at.errors + first : NULL, results,
                     count);
    else
        store_first(at.output + first, results, count);
}

/* `chains` vectors of outputs from `first` on. Only a lone vector may be partly full. */
INLINE void reduce_across(const tbn_reduce_job *job, line at, int64_t first, const int kind, const int chains,
                          const bool is_dense) {
    const int64_t count = chains == 1 ? job->output_count - first : LANES;
    const int64_t a_stride = is_dense && kind != SUM_OF_PRODUCTS ? 1 : job->output_strides[0];
    const int64_t b_stride = is_dense ? 1 : job->output_strides[1];
    vec results[CHAINS];
    UNROLLED for (int c = 0; c < chains; c++) results[c] = splat(identity_of(kind));
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = at.a + job->run_offsets[run][0] + first * a_stride;
        const real *b = at.b + job->run_offsets[run][1] + first * b_stride;
        for (int64_t term = 0; term < job->run_length; term++) {
            UNROLLED for (int c = 0; c < chains; c++) {
                const real *from = a + term * job->term_strides[0] + c * LANES * a_stride;
                const vec x =
                    is_dense && a_stride == 0 ? splat(*from) : load_strided(from, is_dense ? 1 : a_stride, count);
                if (kind == SUM_OF_PRODUCTS) {
                    const vec y = load_strided(b + term * job->term_strides[1] + c * LANES * b_stride, b_stride, count);
                    results[c] = multiply_add(x, y, results[c]);
                } else {
                    results[c] = combine(kind, results[c], x);
                }
            }
        }
    }
    UNROLLED for (int c = 0; c < chains; c++) write_outputs(job, at, first + c * LANES, results[c], count);
}

/* LINES lines of one vector of neighbouring outputs. A second factor is the same for every line. */
INLINE void reduce_lines(const tbn_reduce_job *job, line at, int64_t first, int64_t count, const int kind) {
    const int64_t apart = job->line_strides[0], a_step = job->term_strides[0], b_step = job->term_strides[1];
    vec results[LINES];
    UNROLLED for (int i = 0; i < LINES; i++) results[i] = splat(identity_of(kind));
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = at.a + job->run_offsets[run][0] + first, *b = at.b + job->run_offsets[run][1] + first;
        for (int64_t left = job->run_length; left > 0; left--, a += a_step, b += b_step) {
            const vec weight = kind == SUM_OF_PRODUCTS ? load_first(b, count) : splat(0);
            OPAQUE(a);
            UNROLLED for (int i = 0; i < LINES; i++) {
                const vec x = load_first(a + i * apart, count);
                results[i] =
                    kind == SUM_OF_PRODUCTS ? multiply_add(x, weight, results[i]) : combine(kind, results[i], x);
            }
        }
    }
    UNROLLED for (int i = 0; i < LINES; i++) store_first(at.output + i * job->line_stride + first, results[i], count);
}

/* The same, where each line's window starts one term after the last one's, so that neighbours share their loads. */
INLINE void slide_window(const tbn_reduce_job *job, line at, int64_t first, int64_t count, const int width) {
    const int64_t apart = job->line_strides[0], b_step = job->term_strides[1];
    vec results[SLIDING_LINES], weights[WIDEST_WINDOW];
    UNROLLED for (int i = 0; i < SLIDING_LINES; i++) results[i] = splat(0);
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = at.a + job->run_offsets[run][0] + first, *b = at.b + job->run_offsets[run][1] + first;
        UNROLLED for (int term = 0; term < width; term++) weights[term] = load_first(b + term * b_step, count);
        UNROLLED for (int place = 0; place < SLIDING_LINES + width - 1; place++, a += apart) {
            OPAQUE(a);
            const vec x = load_first(a, count);
            UNROLLED for (int term = 0; term < width; term++) {
                const int i = place - term;
                if (i >= 0 && i < SLIDING_LINES) results[i] = multiply_add(x, weights[term], results[i]);
            }
        }
    }
    UNROLLED for (int i = 0; i < SLIDING_LINES; i++)
        store_first(at.output + i * job->line_stride + first, results[i], count);
}

/* The width of the job's window if it can slide, or 0. */
INLINE int64_t sliding_width(const tbn_reduce_job *job, const int kind) {
    const int64_t width = job->run_length;
    const bool slides =
        kind == SUM_OF_PRODUCTS && job->line_strides[0] == job->term_strides[0] && job->line_count >= SLIDING_LINES;
    return slides && (width == 3 || width == 5 || width == 7) ? width : 0;
}

INLINE void reduce_or_slide(const tbn_reduce_job *job, line at, int64_t first, int64_t count, const int kind) {
    switch (sliding_width(job, kind)) {
    case 3: slide_window(job, at, first, count, 3); break;
    case 5: slide_window(job, at, first, count, 5); break;
    case 7: slide_window(job, at, first, count, 7); break;
    default: reduce_lines(job, at, first, count, kind);
    }
}

/* Up to LANES outputs from `first` on. Their lanes are combined in the same pairs as those of a lone one. */
INLINE vec reduce_several_along(const tbn_reduce_job *job, line at, int64_t first, int64_t count, const int kind) {
    const vec identity = splat(identity_of(kind));
    const int64_t whole = job->run_length / LANES * LANES, left = job->run_length - whole;
    int64_t a_offsets[LANES], b_offsets[LANES];
    vec results[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        results[i] = identity;
        a_offsets[i] = (first + tbn_min(i, count - 1)) * job->output_strides[0];
        b_offsets[i] = (first + tbn_min(i, count - 1)) * job->output_strides[1];
    }
#define TAKE_TERMS(x, count)                                                                                           \
    UNROLLED for (int i = 0; i < LANES; i++) {                                                                         \
        const vec loaded = load_first(a + a_offsets[i], count);                                                        \
        results[i] = kind == SUM_OF_PRODUCTS ? multiply_add(x, load_first(b + b_offsets[i], count), results[i])        \
                                             : combine(kind, results[i], x);                                           \
    }
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = at.a + job->run_offsets[run][0], *b = at.b + job->run_offsets[run][1];
        for (const real *const end = a + whole; a != end; a += LANES, b += LANES) {
            OPAQUE(a);
            TAKE_TERMS(loaded, LANES)
        }
        if (left > 0 && left < LANES) TAKE_TERMS(WHERE(LANE_NUMBERS < (real_bits)left, loaded, identity), left)
    }
#define COMBINE_PAIRS(width)                                                                                           \
    UNROLLED for (int i = 0; i < LANES; i += 2 * width) {                                                              \
        results[i] = combine(kind, SHUFFLE_TWO(results[i], results[i + width], LOW_##width),                           \
                             SHUFFLE_TWO(results[i], results[i + width], HIGH_##width));                               \
    }
    EACH_WIDTH(COMBINE_PAIRS)
    return results[0];
}

/* One output, in every lane. */
INLINE vec reduce_along(const tbn_reduce_job *job, line at, int64_t index, const int kind) {
    const vec identity = splat(identity_of(kind));
    vec result = identity;
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = at.a + job->run_offsets[run][0] + index * job->output_strides[0];
        const real *b = at.b + job->run_offsets[run][1] + index * job->output_strides[1];
#define TAKE_TERM(x, count)                                                                                            \
    result = kind == SUM_OF_PRODUCTS ? multiply_add(x, load_first(b + term, count), result) : combine(kind, result, x)
        int64_t term = 0;
        for (; term + LANES <= job->run_length; term += LANES) TAKE_TERM(load(a + term), LANES);
        const int64_t left = job->run_length - term;
        if (left > 0) TAKE_TERM(WHERE(LANE_NUMBERS < (real_bits)left, load_first(a + term, left), identity), left);
    }
    UNROLLED for (int width = LANES; width > 1; width /= 2) result =
        combine(kind, SHUFFLE(result, EVEN), SHUFFLE(result, ODD));
    return result;
}

INLINE void reduce_as(const tbn_reduce_job *job, const int kind) {
    /* The last factor's neighbours are next to each other, and the first's are too, or are one and the same. */
    const bool is_dense = job->output_strides[1] == 1 && (uint64_t)job->output_strides[0] <= 1;
    const int64_t count = job->output_count;
    const bool takes_lines = !job->along_runs && !job->continues && job->output_stride == 1 &&
                             job->output_strides[0] == 1 && is_dense &&
                             (kind != SUM_OF_PRODUCTS || job->line_strides[1] == 0) && job->line_count >= LINES;
    const int64_t group = sliding_width(job, kind) ? SLIDING_LINES : LINES;
    for (int64_t i = 0; i < job->line_count; i++) {
        /* The last group of lines overlaps the one before. */
        if (takes_lines) i = tbn_min(i, job->line_count - group);
        const line at = {(real *)job->output + i * job->line_stride,
                         job->errors ? (real *)job->errors + i * count : NULL,
                         (const real *)job->factors[0] + i * job->line_strides[0],
                         (const real *)job->factors[1] + i * job->line_strides[1]};
        int64_t first = 0;
        if (takes_lines) {
            for (; first + LANES <= count; first += LANES) reduce_or_slide(job, at, first, LANES, kind);
            if (first < count) reduce_or_slide(job, at, first, count - first, kind);
            i += group - 1;
            continue;
        }
        if (job->along_runs) {
            for (; count - first > LANES / 4; first += LANES)
                write_outputs(job, at, first, reduce_several_along(job, at, first, count - first, kind), count - first);
            for (; first < count; first++) write_outputs(job, at, first, reduce_along(job, at, first, kind), 1);
        } else if (is_dense) {
            for (; first + CHAINS * LANES <= count; first += CHAINS * LANES)
                reduce_across(job, at, first, kind, CHAINS, true);
            for (; first + 2 * LANES <= count; first += 2 * LANES) reduce_across(job, at, first, kind, 2, true);
        }
        for (; first < count; first += LANES) reduce_across(job, at, first, kind, 1, false);
    }
}

static void reduce(const tbn_reduce_job *job) {
    if (job->has_two_factors)
        reduce_as(job, SUM_OF_PRODUCTS);
    else if (job->combiner == TBP_BY_SUM)
        reduce_as(job, TBP_BY_SUM);
    else if (job->combiner == TBP_BY_PRODUCT)
        reduce_as(job, TBP_BY_PRODUCT);
    else if (job->combiner == TBP_BY_MIN)
        reduce_as(job, TBP_BY_MIN);
    else
        reduce_as(job, TBP_BY_MAX);
}
