/* The transforms of Winograd's F(2, 3), along the width and perhaps the height. Each output is a sum of products of
 * its own window alone, so a NaN reaches no further than in a direct convolution. */

INLINE void spread_inputs(vec *v, const int apart) {
    const vec a = v[0], b = v[apart], c = v[2 * apart], d = v[3 * apart];
    v[0] = a - c;
    v[apart] = b + c;
    v[2 * apart] = c - b;
    v[3 * apart] = b - d;
}

INLINE void transform_channels(const real *from, const int64_t *lines, const int64_t *columns, real *to, int64_t apart,
                               int64_t count, const int height) {
    vec points[16];
    UNROLLED for (int x = 0; x < 4; x++) {
        UNROLLED for (int y = 0; y < height; y++) points[4 * y + x] = load_first(from + lines[y] + columns[x], count);
        if (height > 1) spread_inputs(points + x, 4);
    }
    UNROLLED for (int y = 0; y < height; y++) {
        spread_inputs(points + 4 * y, 1);
        UNROLLED for (int x = 0; x < 4; x++, to += apart) store(to, points[4 * y + x]);
    }
}

INLINE void transform_tiles(const tbn_winograd_job *given, const int height) {
    const tbn_winograd_job job = *given;
    const int64_t lines[] = {0, job.line_stride, 2 * job.line_stride, (job.lines + 1) * job.line_stride};
    const real *from = at_byte(job.image, 0);
    real *to = (real *)(void *)job.points;
    for (int64_t left = job.columns; left > 0; left -= 2, from += 2 * job.column_stride, to += job.tile_stride) {
        /* A tile with one output has no fourth input, and what stands in for it is not used. */
        const int64_t columns[] = {0, job.column_stride, 2 * job.column_stride, (left > 1 ? 3 : 2) * job.column_stride};
        int64_t at = 0;
        for (; at + LANES <= job.channels; at += LANES)
            transform_channels(from + at, lines, columns, to + at, job.point_stride, LANES, height);
        if (at < job.channels)
            transform_channels(from + at, lines, columns, to + at, job.point_stride, job.channels - at, height);
    }
}

static void transform_inputs(const tbn_winograd_job *job) {
    if (job->has_height)
        transform_tiles(job, 4);
    else
        transform_tiles(job, 1);
}

INLINE void collect_outputs(vec *v, const int apart) {
    const vec a = v[0], b = v[apart], c = v[2 * apart], d = v[3 * apart];
    v[0] = a + b + c;
    v[apart] = b - c - d;
}

/* One vector of channels, along the whole line of tiles. */
INLINE void finish_channels(const tbn_winograd_job *given, int64_t at, int64_t count, const int height) {
    const tbn_winograd_job job = *given;
    const vec scale = job.scale ? load_first(at_byte(job.scale, 0) + at, count) : splat(1);
    const vec bias = job.bias ? load_first(at_byte(job.bias, 0) + at, count) : splat((real)-0.0);
    const vec least = splat(job.relu ? 0 : -INFINITY);
    for (int64_t column = 0; column < job.columns; column += 2) {
        const real *from = at_byte(job.points, 0) + column / 2 * job.tile_stride + at;
        vec points[16];
        UNROLLED for (int y = 0; y < height; y++) {
            UNROLLED for (int x = 0; x < 4; x++, from += job.point_stride) points[4 * y + x] = load(from);
            collect_outputs(points + 4 * y, 1);
        }
        UNROLLED for (int x = 0; x < 2; x++) {
            if (height > 1) collect_outputs(points + x, 4);
            UNROLLED for (int y = 0; y < 1 + height / 4; y++) {
                if ((x && column + 1 == job.columns) || (y && job.lines == 1)) continue;
                vec value = points[4 * y + x] * scale + bias;
                const int64_t added_at = y * job.addend_strides[0] + (column + x) * job.addend_strides[1] + at;
                if (job.addend) value += load_first(at_byte(job.addend, 0) + added_at, count);
                real *to = (real *)(void *)job.image + y * job.line_stride + (column + x) * job.column_stride + at;
                store_first(to, at_least(value, least), count);
            }
        }
    }
}

static void transform_outputs(const tbn_winograd_job *job) {
    for (int64_t at = 0; at < job->channels; at += LANES) {
        if (job->has_height)
            finish_channels(job, at, job->channels - at, 4);
        else
            finish_channels(job, at, job->channels - at, 1);
    }
}
