/* Fast Fourier transforms. Vectors lie across the lines and, once a pass has split each line, across its parts too. So
 * even one long line fills them, and no line's arithmetic depends on how many others there are. */
#include "fourier_job.h"

typedef struct complex_vec {
    vec re, im;
} complex_vec;

typedef struct planes {
    real *re, *im;
    int64_t pitch; /* from one point to the next */
} planes;

typedef struct fourier_pass {
    planes to, from;
    int64_t groups, root_step;
    const real *roots;
    real scale; /* of the last pass, which has no twiddle factors */
    bool is_inverse;
} fourier_pass;

/* The last vector of a run overlaps the one before. That of a short run spills into the next, which is written later.
 */
#define EACH_VECTOR(at, run)                                                                                           \
    for (int64_t at = 0, last_ = tbn_max((run) - LANES, 0); at <= last_;                                               \
         at = at < last_ ? tbn_min(at + LANES, last_) : last_ + 1)

INLINE complex_vec load_point(planes from, int64_t at) {
    return (complex_vec){load(from.re + at), load(from.im + at)};
}

INLINE void store_point(planes to, int64_t at, complex_vec z) {
    store(to.re + at, z.re), store(to.im + at, z.im);
}

INLINE complex_vec entry_of(const real *table, int64_t at) {
    return (complex_vec){splat(table[2 * at]), splat(table[2 * at + 1])};
}

INLINE complex_vec sum_of(complex_vec a, complex_vec b) {
    return (complex_vec){a.re + b.re, a.im + b.im};
}

INLINE complex_vec difference_of(complex_vec a, complex_vec b) {
    return (complex_vec){a.re - b.re, a.im - b.im};
}

INLINE complex_vec scaled(complex_vec z, vec factor) {
    return (complex_vec){z.re * factor, z.im * factor};
}

INLINE complex_vec add_scaled(complex_vec sum, complex_vec z, vec factor) {
    return (complex_vec){multiply_add(z.re, factor, sum.re), multiply_add(z.im, factor, sum.im)};
}

INLINE complex_vec product_of(complex_vec a, complex_vec b) {
    return (complex_vec){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

/* a + ib, and a - ib. */
INLINE void cross(complex_vec a, complex_vec b, complex_vec *plus, complex_vec *minus) {
    *plus = (complex_vec){a.re - b.im, a.im + b.re};
    *minus = (complex_vec){a.re + b.im, a.im - b.re};
}

#define PASS unrolled_pass
#define EACH UNROLLED
#define MOST_POINTS 7
#include "fourier_pass.h"

#define PASS rolled_pass
#define EACH
#define MOST_POINTS TBN_GREATEST_RADIX
#include "fourier_pass.h"

static void run_pass(const fourier_pass *pass, int radix) {
#define WITH_RADIX(own)                                                                                                \
    case own: pass->groups == 1 ? unrolled_pass(pass, own, true) : unrolled_pass(pass, own, false); break;
    switch (radix) {
        WITH_RADIX(2)
        WITH_RADIX(3) WITH_RADIX(4) WITH_RADIX(5) WITH_RADIX(7) default : rolled_pass(pass, radix, pass->groups == 1);
    }
}

/* Where the points are, and where the next stage puts them. */
typedef struct fourier_buffers {
    planes data, spare;
    int64_t lines, plane;
} fourier_buffers;

static void exchange(fourier_buffers *buffers) {
    real *const free = buffers->data.re < buffers->data.im ? buffers->data.re : buffers->data.im;
    buffers->data = buffers->spare;
    buffers->spare = (planes){free, free + buffers->plane, buffers->lines};
}

static void by_passes(fourier_buffers *buffers, const tbn_fourier_job *job, const real *roots, int64_t root_step,
                      double scale) {
    fourier_pass pass = {.groups = job->padded, .roots = roots, .scale = (real)scale, .is_inverse = job->is_inverse};
    int64_t parts = 1;
    do {
        const int radix = tbn_radix_of(pass.groups);
        pass.from = buffers->data, pass.to = buffers->spare;
        pass.from.pitch *= parts, pass.to.pitch *= parts;
        pass.groups /= radix;
        pass.root_step = root_step * parts;
        run_pass(&pass, radix);
        exchange(buffers);
        parts *= radix;
    } while (pass.groups > 1);
}

static void times_table(fourier_buffers *buffers, const real *table, int64_t count) {
    const planes from = buffers->data, to = buffers->spare;
    for (int64_t point = 0; point < count; point++) {
        const complex_vec factor = entry_of(table, point);
        EACH_VECTOR(at, to.pitch) {
            store_point(to, point * to.pitch + at, product_of(load_point(from, point * from.pitch + at), factor));
        }
    }
    exchange(buffers);
}

static void swap_parts(planes *z) {
    *z = (planes){z->im, z->re, z->pitch};
}

/* Bluestein's method. A transform of swapped parts, swapped back, goes the other way. */
static void by_chirps(fourier_buffers *buffers, const tbn_fourier_job *job) {
    const size_t bytes = (size_t)((job->padded - job->points) * job->lines) * sizeof(real);
    times_table(buffers, job->chirp, job->points);
    memset(buffers->data.re + job->points * job->lines, 0, bytes);
    memset(buffers->data.im + job->points * job->lines, 0, bytes);
    by_passes(buffers, job, job->padded_roots, 1, 1);
    times_table(buffers, job->filter, job->padded);
    swap_parts(&buffers->data);
    by_passes(buffers, job, job->padded_roots, 1, job->scale);
    swap_parts(&buffers->data);
    times_table(buffers, job->chirp, job->points);
}

/* Goes between the spectrum of a real line and that of its even points plus i times its odd ones, but for a factor. */
INLINE void untangle(fourier_buffers *buffers, const tbn_fourier_job *job, int64_t count, const bool gives_reals) {
    const planes from = buffers->data, to = buffers->spare;
    const int64_t half = job->points;
    const real *const roots = job->roots;
    for (int64_t point = 0; point < count; point++) {
        const int64_t own = point < half ? point : point - half, other = own > 0 || gives_reals ? half - own : 0;
        const complex_vec root = entry_of(roots, point);
        EACH_VECTOR(at, to.pitch) {
            const complex_vec a = load_point(from, own * from.pitch + at),
                              b = load_point(from, other * from.pitch + at);
            complex_vec plus, minus;
            cross((complex_vec){a.re + b.re, a.im - b.im}, product_of((complex_vec){a.re - b.re, a.im + b.im}, root),
                  &plus, &minus);
            store_point(to, point * to.pitch + at, gives_reals ? plus : minus);
        }
    }
    exchange(buffers);
}

static void interleave(fourier_buffers *buffers, int64_t count) {
    const planes from = buffers->data, to = {buffers->spare.re, buffers->spare.re + from.pitch, 2 * from.pitch};
    for (int64_t point = 0; point < count; point++) {
        EACH_VECTOR(at, from.pitch) store_point(to, point * to.pitch + at, load_point(from, point * from.pitch + at));
    }
    exchange(buffers);
}

static void *fourier(const tbn_fourier_job *job, void *data, void *spare) {
    const int64_t lines = job->lines, plane = job->plane;
    fourier_buffers buffers = {
        {data, (real *)data + plane, lines}, {spare, (real *)spare + plane, lines}, lines, plane};
    if (job->takes_reals) buffers.data = (planes){data, (real *)data + lines, 2 * lines};
    if (job->gives_reals) untangle(&buffers, job, job->points, true);
    if (job->padded > job->points)
        by_chirps(&buffers, job);
    else
        by_passes(&buffers, job, job->roots, job->takes_reals || job->gives_reals ? 2 : 1, job->scale);
    if (job->takes_reals) untangle(&buffers, job, job->count, false);
    if (job->gives_reals) interleave(&buffers, tbn_divide_up(job->count, 2));
    return buffers.data.re;
}
