/* The axes are the output's, and then the one that is indexed. */
KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    WALK(at, layout.start, ITEM, 0, AXES - 1)
    const long given = view2[at[2]], extent = layout.extent[AXES - 1];
    long index = OUTSIDE == WRAPS_NEGATIVE && given < 0 ? given + extent : given;
    if (OUTSIDE == NEVER_FAILS) index = index < 0 ? 0 : min(index, extent - 1);
    const bool is_inside = index >= 0 && index < extent;
    if (!is_inside) FAIL(given, extent);
    view0[at[0]] = is_inside ? view1[at[1] + index * layout.stride[1][AXES - 1]] : 0;
}
