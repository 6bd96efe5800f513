/* One step of an optimiser, with PyTorch's formulas, and the test that comes before it. */

static bool are_finite(const void *values, int64_t count) {
    bits faults = {0};
    for (int64_t at = 0; at < count; at += LANES)
        faults |= ~(bits)(magnitude(load_first((const real *)values + at, count - at)) < (real)INFINITY);
    return lanes_in_use(faults) == 0;
}

static bool optimize(const tbn_optimizer_job *job) {
    real *const weights = job->weights, *const gradient = job->gradient, *const means = job->means,
                *const squares = job->squares, *const next_means = job->next_means,
                *const next_squares = job->next_squares;
    const real decay = (real)job->decay, shrink = (real)job->shrink, rate = (real)job->rate,
               epsilon = (real)job->epsilon;
    const real beta1 = (real)job->beta1, rest1 = (real)(1 - job->beta1), beta2 = (real)job->beta2,
               rest2 = (real)(1 - job->beta2);
    const real correction = (real)job->correction;
    vec zeros = splat(0); /* or NaN, as 0 times an infinity is */
    for (int64_t at = 0, left = job->count; left > 0; at += LANES, left -= LANES) {
        const vec old = load_first(weights + at, left), weight = old * shrink,
                  slope = load_first(gradient + at, left) + decay * weight;
        vec mean = load_first(means + at, left), step;
        if (squares) {
            const vec square = beta2 * load_first(squares + at, left) + rest2 * slope * slope;
            store_first(next_squares + at, square, left);
            zeros += 0 * square;
            mean += rest1 * (slope - mean);
            step = mean / (square_root(square) * correction + epsilon);
        } else {
            step = mean = beta1 * mean + slope;
        }
        store_first(next_means + at, mean, left);
        store_first(weights + at, weight - rate * step, left);
        store_first(gradient + at, old, left);
        /* Read back, as spare lanes divide 0 by 0 where epsilon is 0. */
        zeros += 0 * mean + 0 * load_first(weights + at, left);
    }
    return are_finite(&zeros, LANES);
}
