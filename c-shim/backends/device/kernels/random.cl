KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    const ulong stream = layout.extra[2], first_id = layout.extra[3], iteration = layout.extra[4];
    const ulong columns = layout.extent[1], row = ITEM / columns;
    const long ids_at = layout.extra[5];
    const ulong bits = mixed(mixed(stream, ids_at < 0 ? first_id + row : (ulong)ids[ids_at + row]), iteration * columns + ITEM % columns);
    const int digits = sizeof(NUMBER) == 4 ? 24 : 53;
    WALK(at, layout.start, ITEM, 0, AXES)
    view0[at[0]] = (NUMBER)(bits >> (64 - digits) | 1) * (digits == 24 ? as_float(0x33800000u) : as_float(0x25000000u)) /* 2^-digits */;
}
