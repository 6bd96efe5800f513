/* Fourier transforms along the last axis. A group of lines is copied side by side into the workspace, transformed
 * there, and copied out, so views may have any strides. */
#include "../kernels/fourier_job.h"
#include "steps.h"

#include <math.h>
#include <string.h>

/* The lines of a group are as many as leave most of the second cache free, but fill a vector unless they are huge. */
#define GROUP_BYTES (96 << 10)
#define MOST_GROUP_BYTES (4 << 20)
#define MOST_LINES 64
/* The tables of a longer or a free length are made as the step runs. */
#define LONGEST_PREPARED (1 << 22)
#define FINE_ROOTS 32
#define COST_OF_POINT 32
/* Between planes, so that they do not compete for the same sets of a cache. It is also the vector to spare. */
#define GAP_BYTES 320

typedef struct fourier_task {
    tbn_task task;
    tbn_fourier_job job;
    tbn_walk lines;
    int64_t length, given, part_stride, strides[3];
    bool has_real_result;
    int64_t buffers_at;
} fourier_task;

typedef struct root {
    double re, im;
} root;

/* exp(∓2πi turns / period). Quarter turns are taken out exactly. */
static root root_of(int64_t turns, int64_t period, bool is_inverse) {
    const int64_t quarters = (8 * turns + period) / (2 * period);
    const double angle = 1.57079632679489661923 * (double)(4 * turns - quarters * period) / (double)period;
    const double c = cos(angle), s = sin(angle), cycle[] = {c, s, -c, -s};
    return (root){cycle[-quarters & 3], cycle[(1 - quarters) & 3] * (is_inverse ? 1 : -1)};
}

static void put(char *reals, int64_t at, int64_t size, double value) {
    if (size == sizeof(float))
        ((float *)(void *)reals)[at] = (float)value;
    else
        ((double *)(void *)reals)[at] = value;
}

static void put_root(char *table, int64_t at, int64_t size, root z) {
    put(table, 2 * at, size, z.re), put(table, 2 * at + 1, size, z.im);
}

/* Most are products of two that libm gave. A half turn is exact, so that the last bin of a real line is real. */
static void fill_roots(char *table, int64_t period, int64_t size, bool is_inverse) {
    root fine[FINE_ROOTS], coarse = {1, 0};
    for (int64_t at = 0; 2 * at <= period; at++) {
        if (at < FINE_ROOTS) fine[at] = root_of(at, period, is_inverse);
        if (at % FINE_ROOTS == 0) coarse = root_of(at, period, is_inverse);
        const root own = fine[at % FINE_ROOTS];
        const root z = {coarse.re * own.re - coarse.im * own.im, coarse.re * own.im + coarse.im * own.re};
        if (at > 0) put_root(table, period - at, size, (root){z.re, -z.im});
        put_root(table, at, size, 2 * at == period ? (root){-1, 0} : z);
    }
}

static int64_t padded_length(int64_t points) {
    int64_t rest = points, best = 4 * points;
    while (rest > 1 && tbn_radix_of(rest)) rest /= tbn_radix_of(rest);
    if (rest == 1) return points;
    for (int64_t fives = 1; fives < best; fives *= 5) {
        for (int64_t odd = fives; odd < best; odd *= 3) {
            int64_t length = odd;
            while (length < 2 * points - 1) length *= 2;
            best = tbn_min(best, length);
        }
    }
    return best;
}

/* All that does not depend on the lines. A real line of even length is taken as half as many complex points. */
static tbn_fourier_job job_for(const tbp_step *planned, const int64_t *sizes) {
    const int64_t length = sizes[planned->fourier.length];
    const bool is_real = sizes[planned->views->shape[planned->views->rank - 2]] == 1;
    tbn_fourier_job job = {.is_inverse = planned->fourier.is_inverse,
                           .takes_reals = length % 2 == 0 && !is_real && planned->view_count == 2,
                           .gives_reals = length % 2 == 0 && is_real};
    job.points = job.takes_reals || job.gives_reals ? length / 2 : length;
    job.padded = padded_length(job.points);
    job.scale = (job.takes_reals               ? 0.5
                 : is_real && !job.gives_reals ? 2
                                               : 1) /
                (double[]){1, sqrt((double)length), (double)length}[planned->fourier.norm];
    return job;
}

/* The roots; and for Bluestein's method the chirp, the padded roots, the filter, and two buffers to make that in. */
static int64_t table_bytes(const tbn_fourier_job *job, int64_t length, int64_t size) {
    return 2 * size * length +
           (job->padded > job->points ? 2 * size * (job->points + 4 * job->padded) + 4 * GAP_BYTES : 0);
}

static void fill_tables(tbn_fourier_job *job, int64_t length, const tbn_step *step, char *tables) {
    const int64_t size = tb_dtype_size(step->planned->dtype), points = job->points, padded = job->padded;
    fill_roots(tables, length, size, job->is_inverse);
    job->roots = tables;
    if (padded == points) return;
    const int64_t plane = padded + GAP_BYTES / size;
    char *chirp = tables + 2 * size * length, *roots = chirp + 2 * size * points, *filter = roots + 2 * size * padded;
    char *taps = memset(filter + 2 * size * padded, 0, (size_t)(2 * size * plane));
    fill_roots(roots, padded, size, job->is_inverse);
    for (int64_t at = 0, square = 0; at < points; square = (square + 2 * at++ + 1) % (2 * points)) {
        const root z = root_of(square, 2 * points, job->is_inverse);
        put_root(chirp, at, size, z);
        put(taps, at, size, z.re), put(taps, plane + at, size, -z.im);
        if (at > 0) put(taps, padded - at, size, z.re), put(taps, plane + padded - at, size, -z.im);
    }
    const tbn_fourier_job plain = {.lines = 1,
                                   .plane = plane,
                                   .points = padded,
                                   .padded = padded,
                                   .is_inverse = job->is_inverse,
                                   .scale = 1 / (double)padded,
                                   .roots = roots};
    const int32_t dtype = step->planned->dtype;
    const tbn_tile spectrum = {step->kernels->fourier(&plain, taps, taps + 2 * size * plane), plane, 1, dtype};
    tbn_convert(&(tbn_tile){filter, 1, 2, dtype}, &spectrum, 2, padded);
    job->chirp = chirp, job->padded_roots = roots, job->filter = filter;
}

static bool prepare(tbn_step *step, tbn_preparation *with) {
    const int64_t length = with->entry->fixed[step->planned->fourier.length];
    if (length < 1 || length > LONGEST_PREPARED) return true;
    const tbn_fourier_job job = job_for(step->planned, with->entry->fixed);
    const int64_t bytes = table_bytes(&job, length, tb_dtype_size(step->planned->dtype));
    tbn_fourier_job *prepared = tbp_allocate(with->allocations, sizeof job + (size_t)bytes, 1);
    if (!(step->prepared = prepared)) return false;
    *prepared = job;
    fill_tables(prepared, length, step, (char *)(prepared + 1));
    return true;
}

/* Copies between a part of a view and a plane, for the group of lines that starts at the cursor. */
static void copy_lines(const fourier_task *self, tbn_cursor at, int64_t lines, uint32_t view, int64_t offset,
                       char *plane) {
    const tbn_operand *operand = &self->task.operands[view];
    const int64_t across = tbn_last_axis(&self->lines)->strides[view], along = self->strides[view];
    const int64_t points = view == 0 ? self->job.count : self->given;
    TBN_EACH_LINE(count, &self->lines, &at, points > 0 ? lines : 0) {
        char *const start = tbn_address(operand, at.offsets[view] + offset);
        /* The copy's inner loop had best be the long one, unless it can be of vectors. */
        const bool is_across = across == 1 && count > 2;
        const tbn_tile outer = {start, is_across ? along : across, is_across ? across : along, operand->dtype};
        const tbn_tile inner = {plane, is_across ? lines : 1, is_across ? 1 : lines, operand->dtype};
        self->task.step->kernels->copy(view == 0 ? &outer : &inner, view == 0 ? &inner : &outer,
                                       is_across ? points : count, is_across ? count : points);
        plane += count * operand->element_bytes;
    }
}

static void transform_group(const fourier_task *self, const tbn_fourier_job *job, const tbn_cursor *at, char *data) {
    const tbn_task *task = &self->task;
    const int64_t size = task->operands->element_bytes, plane = job->plane * size, point = job->lines * size;
    const int64_t read = job->gives_reals ? job->points + 1 : self->length;
    const bool is_complex = task->step->planned->view_count == 3;
    for (uint32_t part = 0; part < (job->takes_reals ? 1u : 2u); part++) {
        const int64_t given = part == 0 || is_complex ? self->given : 0;
        if (given > 0) copy_lines(self, *at, job->lines, 1 + part, 0, data + part * plane);
        memset(data + part * plane + given * point, 0, (size_t)((read - given) * point));
    }
    if (self->has_real_result) {
        /* The bins that have no mirror image are real, and count once. */
        memset(data + plane, 0, (size_t)point);
        if (job->gives_reals) memset(data + plane + job->points * point, 0, (size_t)point);
        for (int64_t line = 0; line < job->lines && !job->gives_reals; line++)
            put(data, line, size,
                (size == sizeof(float) ? ((float *)(void *)data)[line] : ((double *)(void *)data)[line]) / 2);
    }
    char *result = task->step->kernels->fourier(job, data, data + 2 * plane);
    copy_lines(self, *at, job->lines, 0, 0, result);
    if (self->has_real_result) return;
    if (!is_complex) memset(result + plane, 0, (size_t)point);
    copy_lines(self, *at, job->lines, 0, self->part_stride, result + plane);
}

/* A unit is a group of lines. */
static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const fourier_task *self = (const fourier_task *)task;
    tbn_fourier_job job = self->job;
    if (!job.roots) fill_tables(&job, self->length, task->step, context->workspace);
    for (int64_t line = first * self->job.lines; line < end * self->job.lines; line += self->job.lines) {
        tbn_cursor at;
        tbn_seek(&self->lines, line, &at);
        job.lines = tbn_min(self->job.lines, self->lines.count - line);
        transform_group(self, &job, &at, context->workspace + self->buffers_at);
    }
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    fourier_task *self = (fourier_task *)task;
    const tbp_step *planned = task->step->planned;
    const int32_t last = views->rank - 2;
    const int64_t size = task->operands->element_bytes, lanes = task->step->kernels->lanes;
    tbn_fourier_job *job = &self->job;
    *job = task->step->prepared ? *(const tbn_fourier_job *)task->step->prepared : job_for(planned, task->sizes);
    job->count = views->extents[last + 1];
    self->length = task->sizes[planned->fourier.length];
    self->given = views[1].extents[last];
    self->has_real_result = views->extents[last] == 1;
    self->part_stride = views->strides[last];
    for (uint32_t i = 0; i < planned->view_count; i++) self->strides[i] = views[i].strides[views[i].rank - 1];
    self->lines = tbn_plan_walk(views, planned->view_count, 0, last, true, &memory);

    const int64_t room = tbn_max(job->padded + 1, self->has_real_result ? 0 : job->count), line_bytes = 4 * room * size;
    const int64_t most =
        lanes * line_bytes > MOST_GROUP_BYTES ? 1 : tbn_max(GROUP_BYTES / line_bytes / lanes, 1) * lanes;
    job->lines = tbn_min(tbn_min(most, MOST_LINES), self->lines.count);
    job->plane = (tbp_aligned(room * job->lines * size) + GAP_BYTES) / size;
    if (!job->roots) tbn_reserve(task, table_bytes(job, self->length, size));
    self->buffers_at = tbn_reserve(task, 4 * job->plane * size);
    /* A shorter length may be a harder one, and must find room without allocating. */
    const int64_t hardest = 4 * size * (3 * self->length + GAP_BYTES);
    if (!task->step->prepared)
        task->workspace_bytes = 4 * hardest + GROUP_BYTES + tbn_min(lanes * hardest, MOST_GROUP_BYTES);
    task->units = tbn_divide_up(self->lines.count, job->lines);
    task->cost = COST_OF_POINT * (double)self->lines.count * (double)job->padded;
    task->run = run;
}

const tbn_kind tbn_fourier = {prepare, sizeof(fourier_task), bind};
