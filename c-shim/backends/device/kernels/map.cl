KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    WALK(at, layout.start, ITEM, 0, AXES)
    FORMULA
}
