/* A thread has one query. It goes through the keys twice, first for the softmax's total, so no score is stored. The
 * axes are the batch's, and then those of the queries, the keys, the features and the output's width. */
KERNEL NAME(BUFFERS, const LAYOUT layout) {
    if (ITEM >= ITEMS) return;
    WALK(first, layout.start, ITEM, 0, AXES - 3)
    NUMBER query[FEATURES], sums[WIDTH] = {0}, largest = -INFINITE, total = 0;
    for (int i = 0; i < FEATURES; i++) query[i] = view1[first[1] + i * layout.stride[1][AXES - 2]];
    ROLLED for (int pass = 0; pass < 2; pass++) {
        ROLLED for (long key = 0; key < layout.extent[AXES - 3]; key++) {
            WALK(at, first, key, AXES - 3, AXES - 2)
            NUMBER sum = 0;
            for (int i = 0; i < FEATURES; i++) sum = fma(query[i], view2[at[2] + i * layout.stride[2][AXES - 2]], sum);
            FORMULA
            if (pass == 1) {
                const NUMBER share = exp(sum - largest) / total;
                for (int i = 0; i < WIDTH; i++)
                    sums[i] = fma(share, view3[at[3] + i * layout.stride[3][AXES - 1]], sums[i]);
            } else if (sum > largest) {
                total = total * exp(largest - sum) + 1, largest = sum;
            } else if (sum != -INFINITE) {
                total += exp(sum - largest);
            }
        }
        if (SPARES_BLIND && total == 0) largest = 0, total = 1;
    }
    for (int i = 0; i < WIDTH; i++) view0[first[0] + i * layout.stride[0][AXES - 1]] = sums[i];
}
