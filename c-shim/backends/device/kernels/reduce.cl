/* Each output has `lanes` threads, a power of two. The axes are the output's, and then the terms'. Lanes that fill
 * several groups leave one partial result for each, which a second launch takes as its terms. */
#define LEVELS 5
#define BITS_PER_LEVEL 4

/* Combines in pairs the `count` parts that lie `apart` from this thread's on. */
#define COMBINE_PARTS(count, apart)                                                                                    \
    for (int gap = apart; gap < (count) * apart; gap *= 2) {                                                           \
        for (int at = THREAD; at < THREAD + (count) * apart; at += 2 * gap)                                            \
            parts[at] = COMBINE(parts[at], parts[at + gap]);                                                           \
    }

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    SHARED NUMBER parts[GROUP];
    GLOBAL NUMBER *partials = (GLOBAL NUMBER *)(workspace + PARTIALS_AT);
    const long terms = layout.extra[2], output = ITEM >> layout.extra[3];
    const int lanes = 1 << layout.extra[3], lane = ITEM & (lanes - 1), own_lanes = min(lanes, GROUP);
    const bool takes_partials = layout.extra[5];
    WALK(first, layout.start, layout.extra[4] + output, 0, TERM_AXIS)
    /* Each level gathers 16 results of the one below, so a long sum adds terms of like size. */
    NUMBER levels[LEVELS];
    UNROLLED for (int level = 0; level < LEVELS; level++) levels[level] = IDENTITY;
    for (long term = lane, count = 1; term < terms && ITEM < ITEMS; term += lanes, count++) {
        WALK(at, first, term, TERM_AXIS, AXES)
        const NUMBER value = takes_partials ? partials[output * terms + term] : (TERM);
        levels[0] = COMBINE(levels[0], value);
        UNROLLED for (int level = 1; level < LEVELS; level++) {
            if (term + lanes < terms && count % (1 << BITS_PER_LEVEL * level) != 0) break;
            levels[level] = COMBINE(levels[level], levels[level - 1]);
            levels[level - 1] = IDENTITY;
        }
    }
    parts[THREAD] = levels[LEVELS - 1];
    BARRIER;
    if (lane % 16 == 0) COMBINE_PARTS(min(own_lanes, 16), 1)
    BARRIER;
    if (lane % GROUP != 0 || ITEM >= ITEMS) return;
    COMBINE_PARTS(own_lanes / 16, 16)
    if (lanes > GROUP)
        partials[GROUP_NUMBER] = parts[THREAD];
    else
        view0[first[0]] = parts[THREAD];
}
