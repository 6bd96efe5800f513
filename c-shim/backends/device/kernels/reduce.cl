/* Each output has `lanes` threads, a power of two. The axes are the output's, and then the terms'. */
#define TERMS_PER_BATCH 256

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    SHARED NUMBER parts[GROUP];
    const long terms = layout.extra[2];
    const int lanes = 1 << layout.extra[3], lane = THREAD & (lanes - 1);
    const long output = ITEM >> layout.extra[3];
    WALK(first, layout.start, output, 0, TERM_AXIS)
    NUMBER total = IDENTITY;
    /* A long sum loses far less in batches. */
    for (long term = lane; term < terms && ITEM < ITEMS;) {
        NUMBER batch = IDENTITY;
        for (int i = 0; i < TERMS_PER_BATCH && term < terms; i++, term += lanes) {
            WALK(at, first, term, TERM_AXIS, AXES)
            const NUMBER value = TERM;
            batch = COMBINE(batch, value);
        }
        total = COMBINE(total, batch);
    }
    parts[THREAD] = total;
    BARRIER;
    if (lane != 0 || ITEM >= ITEMS) return;
    for (int other = 1; other < lanes; other++) total = COMBINE(total, parts[THREAD + other]);
    view0[first[0]] = total;
}
