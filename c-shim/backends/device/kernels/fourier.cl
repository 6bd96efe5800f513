/* A group takes one line at a time through Stockham's algorithm, with a pass for each prime factor or 4. The axes are
 * the lines', the parts' and the points'. An input has its points where the output has its parts. */
KERNEL NAME(BUFFERS, const LAYOUT layout) {
    const long length = layout.extra[2], given = layout.extra[3], lines = layout.extra[4];
    const long parts = layout.extent[AXES - 2], count = layout.extent[AXES - 1];
    const NUMBER divisor = NORM == 0 ? 1 : NORM == 1 ? sqrt((NUMBER)length) : (NUMBER)length;
    for (long line = GROUP_NUMBER; line < lines; line += ITEMS / GROUP) {
        WALK(at, layout.start, line, 0, AXES - 2)
        long from = 4 * length * GROUP_NUMBER, to = from + 2 * length;
        for (long i = THREAD; i < length; i += GROUP) {
            const NUMBER copies = parts == 1 && i > 0 && 2 * i != length ? 2 : 1;
            const bool has_phase = VIEWS == 3 && i < given && (parts == 2 || copies == 2);
            scratch[from + i] = i < given ? copies * view1[at[1] + i * layout.stride[1][AXES - 2]] : 0;
            scratch[from + length + i] =
                has_phase ? copies * LAST_VIEW[at[VIEWS - 1] + i * layout.stride[VIEWS - 1][AXES - 2]] : 0;
        }
        GLOBAL_BARRIER;
        for (long done = 1; done < length;) {
            long radix = length / done % 4 == 0 ? 4 : 2;
            while (length / done % radix != 0) radix++;
            const long apart = length / done / radix;
            for (long i = THREAD; i < length; i += GROUP) {
                const long bin = i / apart, first = from + bin % done * radix * apart + i % apart;
                /* A large prime makes a long sum, which carries its rounding errors. */
                NUMBER sums[2] = {0, 0}, lost[2] = {0, 0};
                for (long term = 0, turns = 0; term < radix; term++, turns = (turns + bin * apart) % length) {
                    const NUMBER angle = (NUMBER)(2 * (2 * turns > length ? turns - length : turns)) / length;
                    const NUMBER cosine = cospi(angle), sine = IS_INVERSE ? sinpi(angle) : -sinpi(angle);
                    const NUMBER re = scratch[first + term * apart], im = scratch[first + length + term * apart];
                    UNROLLED for (int part = 0; part < 2; part++) {
                        const NUMBER addend = (part ? re * sine + im * cosine : re * cosine - im * sine) - lost[part];
                        const NUMBER sum = sums[part] + addend;
                        lost[part] = sum - sum == 0 ? (sum - sums[part]) - addend : 0;
                        sums[part] = sum;
                    }
                }
                scratch[to + i] = sums[0], scratch[to + length + i] = sums[1];
            }
            GLOBAL_BARRIER;
            const long written = to;
            to = from, from = written, done *= radix;
        }
        for (long i = THREAD; i < parts * count; i += GROUP) {
            view0[at[0] + i / count * layout.stride[0][AXES - 2] + i % count * layout.stride[0][AXES - 1]] =
                scratch[from + i / count * length + i % count] / divisor;
        }
        GLOBAL_BARRIER;
    }
}
