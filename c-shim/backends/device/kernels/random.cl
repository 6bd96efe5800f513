KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    WALK(at, layout.start, ITEM, 0, AXES)
    const ulong row = layout.extra[4] + ITEM / layout.extent[1], place = ITEM % layout.extent[1];
    const ulong bits = mixed(mixed(mixed(mixed(layout.extra[2]) + layout.extra[3]) + row) + place);
    const int digits = sizeof(NUMBER) == 4 ? 23 : 52;
    view0[at[0]] = ((NUMBER)(bits >> (64 - digits)) + 0.5f) / (1L << digits);
}
