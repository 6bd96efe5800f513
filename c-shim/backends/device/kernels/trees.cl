/* The axes are the rows and the trees, but the features' second stride goes from one feature to the next. */
KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    const long tree = ITEM % layout.extent[1];
    WALK(at, layout.start, ITEM / layout.extent[1], 0, 1)
    long link = view2[layout.start[2] + tree];
    while (link >= 0) {
        GLOBAL const int *node = view3 + layout.start[3] + 4 * link;
        const NUMBER feature = view1[at[1] + node[0] * layout.stride[1][1]];
        link = feature <= view4[layout.start[4] + link] || (feature != feature && node[3]) ? node[1] : node[2];
    }
    view0[at[0] + tree * layout.stride[0][1]] = -1 - link;
}
