/* Reductions, which also serve pooling and the products whose factors are both computed. */

#define SUM_OF_PRODUCTS TBN_REDUCTION_COUNT
/* Vectors that are reduced side by side, to hide the latency of each. */
#define CHAINS 4

INLINE real identity_of(int kind) {
    return kind == TBN_PRODUCT ? 1 : kind == TBN_LEAST ? INFINITY : kind == TBN_GREATEST ? -INFINITY : 0;
}

INLINE vec combine(int kind, vec a, vec b) {
    return kind == TBN_PRODUCT    ? a * b
           : kind == TBN_LEAST    ? lesser_of(a, b)
           : kind == TBN_GREATEST ? greater_of(a, b)
                                  : a + b;
}

static __attribute__((noinline)) vec load_scattered(const real *from, int64_t stride, int64_t count) {
#define AT_STRIDE(lane) from[(lane < count ? lane : 0) * stride]
    return (vec){EACH_LANE(AT_STRIDE)};
}

INLINE vec load_strided(const real *from, int64_t stride, int64_t count) {
    return stride == 1 ? load_first(from, count) : stride == 0 ? splat(*from) : load_scattered(from, stride, count);
}

static void write_results(const tbn_reduce_job *job, int64_t first, vec results, int64_t count) {
    real *to = (real *)job->output + first * job->output_stride;
    if (job->continues) results = combine(job->reduction, load_strided(to, job->output_stride, count), results);
    if (job->output_stride == 1)
        store_first(to, results, count);
    else
        for (int lane = 0; lane < LANES && lane < count; lane++) to[lane * job->output_stride] = results[lane];
}

/* `chains` vectors of outputs from `first` on. Only a lone vector may be partly full. */
INLINE void reduce_across(const tbn_reduce_job *job, int64_t first, const int kind, const int chains) {
    const int64_t count = chains == 1 ? job->output_count - first : LANES;
    const int64_t a_stride = job->output_strides[0], b_stride = job->output_strides[1];
    vec results[CHAINS];
    UNROLLED for (int c = 0; c < chains; c++) results[c] = splat(identity_of(kind));
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = (const real *)job->factors[0] + job->run_offsets[run][0] + first * a_stride;
        const real *b = (const real *)job->factors[1] + job->run_offsets[run][1] + first * b_stride;
        for (int64_t term = 0; term < job->run_length; term++) {
            UNROLLED for (int c = 0; c < chains; c++) {
                const vec x = load_strided(a + term * job->term_strides[0] + c * LANES * a_stride, a_stride, count);
                if (kind == SUM_OF_PRODUCTS) {
                    const vec y = load_strided(b + term * job->term_strides[1] + c * LANES * b_stride, b_stride, count);
                    results[c] = multiply_add(x, y, results[c]);
                } else {
                    results[c] = combine(kind, results[c], x);
                }
            }
        }
    }
    UNROLLED for (int c = 0; c < chains; c++) write_results(job, first + c * LANES, results[c], count);
}

/* One output, in every lane. */
INLINE vec reduce_along(const tbn_reduce_job *job, int64_t index, const int kind) {
    const vec identity = splat(identity_of(kind));
    vec result = identity;
    for (int64_t run = 0; run < job->run_count; run++) {
        const real *a = (const real *)job->factors[0] + job->run_offsets[run][0] + index * job->output_strides[0];
        const real *b = (const real *)job->factors[1] + job->run_offsets[run][1] + index * job->output_strides[1];
        for (int64_t term = 0; term < job->run_length; term += LANES) {
            const int64_t left = job->run_length - term;
            vec x = load_first(a + term, left);
            if (left < LANES) x = WHERE(LANE_NUMBERS < (real_bits)left, x, identity);
            result = kind == SUM_OF_PRODUCTS ? multiply_add(x, load_first(b + term, left), result)
                                             : combine(kind, result, x);
        }
    }
    UNROLLED for (int width = LANES; width > 1; width /= 2) result =
        combine(kind, SHUFFLE(result, EVEN), SHUFFLE(result, ODD));
    return result;
}

INLINE void reduce_as(const tbn_reduce_job *job, const int kind) {
    int64_t first = 0;
    if (job->along_runs) {
        for (; first < job->output_count; first++) {
            real *to = (real *)job->output + first * job->output_stride;
            const vec result = reduce_along(job, first, kind);
            *to = (job->continues ? combine(kind, splat(*to), result) : result)[0];
        }
        return;
    }
    for (; first + CHAINS * LANES <= job->output_count; first += CHAINS * LANES)
        reduce_across(job, first, kind, CHAINS);
    for (; first < job->output_count; first += LANES) reduce_across(job, first, kind, 1);
}

static void reduce(const tbn_reduce_job *job) {
    if (job->has_two_factors)
        reduce_as(job, SUM_OF_PRODUCTS);
    else if (job->reduction == TBN_SUM)
        reduce_as(job, TBN_SUM);
    else if (job->reduction == TBN_PRODUCT)
        reduce_as(job, TBN_PRODUCT);
    else if (job->reduction == TBN_LEAST)
        reduce_as(job, TBN_LEAST);
    else
        reduce_as(job, TBN_GREATEST);
}
