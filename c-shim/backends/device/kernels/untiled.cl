/* Products that are too small to fill a tile. Each thread has one sum, whose terms come in product.cl's order. */
KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    WALK(at, layout.start, ITEM, 0, COLUMN_AXIS + 1)
    NUMBER sum = 0;
    for (long term = 0; term < layout.extra[3]; term++) {
        WALK(left, at, term, COLUMN_AXIS + 1, RIGHT_AXIS)
        WALK(right, at, term, RIGHT_AXIS, AXES)
        sum = fma(FACTOR(view1[left[1]]), FACTOR(view2[right[2]]), sum);
    }
    FORMULA
}
