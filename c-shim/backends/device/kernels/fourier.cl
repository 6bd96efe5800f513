/* A group takes one line at a time through Stockham's algorithm, with a pass for each prime factor or 4. The axes are
 * the lines', the parts' and the points'. An input has its points where the output has its parts.
 *
 * Where `size` is not the length, it is that of Bluestein's convolution, whose filter round 0 makes. A transform between
 * two conjugations goes the other way. */
#define ROOT(turns, period)                                                                                            \
    const NUMBER angle = (NUMBER)(2 * (2 * (turns) > (period) ? (turns) - (period) : (turns))) / (period);             \
    NUMBER cosine = cospi(angle), sine = IS_INVERSE ? sinpi(angle) : -sinpi(angle)
#define CHIRP(i)                                                                                                       \
    const long nearest = 2 * (i) > size ? size - (i) : (i), square = nearest * nearest % (2 * length);                 \
    ROOT(square, 2 * length)

KERNEL NAME(BUFFERS, const LAYOUT layout) {
    const long length = layout.extra[2], given = layout.extra[3], lines = layout.extra[4], size = layout.extra[5];
    const long parts = layout.extent[AXES - 2], count = layout.extent[AXES - 1], filter = 6 * size * GROUP_NUMBER;
    const NUMBER divisor = NORM == 0 ? 1 : NORM == 1 ? sqrt((NUMBER)length) : (NUMBER)length;
    const int has_chirp = size != length;
    for (long line = GROUP_NUMBER; line < lines; line += ITEMS / GROUP) {
        WALK(at, layout.start, line, 0, AXES - 2)
        long from = filter + 2 * size, to = from + 2 * size;
        for (int round = 1 - has_chirp; round <= 1 + has_chirp; round++) {
            for (long i = THREAD; i < size; i += GROUP) {
                NUMBER re = scratch[from + i], im = scratch[from + size + i];
                if (round == 1) {
                    const NUMBER copies = parts == 1 && i > 0 && 2 * i != length ? 2 : 1;
                    const bool has_phase = VIEWS == 3 && i < given && (parts == 2 || copies == 2);
                    scratch[filter + i] = re, scratch[filter + size + i] = im;
                    re = i < given ? copies * view1[at[1] + i * layout.stride[1][AXES - 2]] : 0;
                    im = has_phase ? copies * LAST_VIEW[at[VIEWS - 1] + i * layout.stride[VIEWS - 1][AXES - 2]] : 0;
                }
                if (has_chirp) {
                    CHIRP(i);
                    if (round == 2) cosine = scratch[filter + i], sine = scratch[filter + size + i];
                    const NUMBER turned = re * cosine - im * sine;
                    im = round == 0 ? sine / size : -re * sine - im * cosine;
                    re = round == 0 ? cosine / size : turned;
                }
                scratch[from + i] = re, scratch[from + size + i] = im;
            }
            GLOBAL_BARRIER;
            for (long done = 1; done < size;) {
                long radix = size / done % 4 == 0 ? 4 : 2;
                while (size / done % radix != 0) radix++;
                const long apart = size / done / radix;
                for (long i = THREAD; i < size; i += GROUP) {
                    const long bin = i / apart, first = from + bin % done * radix * apart + i % apart;
                    NUMBER real_sum = 0, imaginary_sum = 0;
                    for (long term = 0, turns = 0; term < radix; term++, turns = (turns + bin * apart) % size) {
                        ROOT(turns, size);
                        const NUMBER re = scratch[first + term * apart], im = scratch[first + size + term * apart];
                        real_sum += re * cosine - im * sine, imaginary_sum += re * sine + im * cosine;
                    }
                    scratch[to + i] = real_sum, scratch[to + size + i] = imaginary_sum;
                }
                GLOBAL_BARRIER;
                const long written = to;
                to = from, from = written, done *= radix;
            }
        }
        for (long i = THREAD; i < count; i += GROUP) {
            CHIRP(has_chirp * i);
            const NUMBER re = scratch[from + i], im = scratch[from + size + i];
            const long place = at[0] + i * layout.stride[0][AXES - 1];
            view0[place] = (re * cosine - im * sine) / divisor;
            if (parts == 2)
                view0[place + layout.stride[0][AXES - 2]] = VIEWS == 2 && i == 0 ? 0 : (re * sine + im * cosine) / divisor;
        }
        GLOBAL_BARRIER;
    }
}
