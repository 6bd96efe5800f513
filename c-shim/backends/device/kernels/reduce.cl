/* Each output has `lanes` threads, a power of two. The axes are the output's, and then the terms'. */
#define LEVELS 5
#define BITS_PER_LEVEL 4

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    SHARED NUMBER parts[GROUP];
    const long terms = layout.extra[2];
    const int lanes = 1 << layout.extra[3], lane = THREAD & (lanes - 1);
    const long output = ITEM >> layout.extra[3];
    WALK(first, layout.start, output, 0, TERM_AXIS)
    /* Each level gathers 16 results of the one below, so a long sum adds terms of like size. */
    NUMBER levels[LEVELS];
    UNROLLED for (int level = 0; level < LEVELS; level++) levels[level] = IDENTITY;
    for (long term = lane, count = 1; term < terms && ITEM < ITEMS; term += lanes, count++) {
        WALK(at, first, term, TERM_AXIS, AXES)
        const NUMBER value = TERM;
        levels[0] = COMBINE(levels[0], value);
        UNROLLED for (int level = 1; level < LEVELS; level++) {
            if (term + lanes < terms && count % (1 << BITS_PER_LEVEL * level) != 0) break;
            levels[level] = COMBINE(levels[level], levels[level - 1]);
            levels[level - 1] = IDENTITY;
        }
    }
    parts[THREAD] = levels[LEVELS - 1];
    BARRIER;
    if (lane != 0 || ITEM >= ITEMS) return;
    for (int apart = 1; apart < lanes; apart *= 2) {
        for (int at = THREAD; at < THREAD + lanes; at += 2 * apart) parts[at] = COMBINE(parts[at], parts[at + apart]);
    }
    view0[first[0]] = parts[THREAD];
}
