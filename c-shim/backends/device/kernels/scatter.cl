/* Each element is updated by one thread, in the updates' order. The axes are those along which no two updates can
 * meet, which threads share out; the others, which each thread goes through; and the one that is indexed. To keep the
 * device busy, several threads go through the same updates, and each takes those for its own elements. */
#define SERIAL_AXIS (AXES / 2)
#define INNER_AXIS (AXES - 2)

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    const long apart = layout.extra[2], lines = layout.extra[3], extent = layout.extent[AXES - 1];
    const uint owners = ITEMS / apart, owner = ITEM / apart;
    WALK(first, layout.start, ITEM % apart, 0, SERIAL_AXIS)
    for (long line = 0; line < lines; line++) {
        WALK(start, first, line, SERIAL_AXIS, INNER_AXIS)
        for (long i = 0; i < layout.extent[INNER_AXIS]; i++) {
            WALK(at, start, i, INNER_AXIS, INNER_AXIS + 1)
            const long given = view2[at[2]], index = OUTSIDE == WRAPS_NEGATIVE && given < 0 ? given + extent : given;
            if (index < 0 || index >= extent) {
                if (OUTSIDE == NEVER_FAILS) continue;
                FAIL(given, extent);
                return;
            }
            const long target = at[0] + index * layout.stride[0][AXES - 1];
            if ((ulong)((uint)(target - first[0]) * 2654435769u) * owners >> 32 != owner) continue;
            const NUMBER old = view0[target], update = view1[at[1]];
            view0[target] = COMBINE(old, update);
        }
    }
}
