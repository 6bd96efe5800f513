/* Each key finds its place by counting those that come before it. */
#define IS_LOWER(a, b) ((a) < (b) || ((a) == (a) && (b) != (b)))

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    const long count = layout.extent[AXES - 1], own = ITEM % count, stride = layout.stride[1][AXES - 1];
    WALK(at, layout.start, ITEM / count, 0, AXES - 1)
    const NUMBER key = view1[at[1] + own * stride];
    long place = 0;
    for (long i = 0; i < count; i++) {
        const NUMBER other = view1[at[1] + i * stride];
        const bool is_lower = IS_LOWER(other, key), is_higher = IS_LOWER(key, other);
        place += is_lower || is_higher ? is_higher == FALLS : i < own;
    }
    view0[at[0] + place * layout.stride[0][AXES - 1]] = own;
}
