/* One pass of Stockham's algorithm. fourier.h includes this as PASS, with EACH before the loops over a butterfly. */

INLINE void PASS(const fourier_pass *given, const int radix, const bool is_last) {
    const fourier_pass pass = *given;
    const int64_t run = pass.to.pitch, apart = pass.groups * pass.from.pitch;
    complex_vec own[MOST_POINTS], twiddles[MOST_POINTS], x[MOST_POINTS], y[MOST_POINTS];
    EACH for (int k = 0; k < radix; k++) own[k] = entry_of(pass.roots, k * pass.groups * pass.root_step);
    for (int64_t group = 0; group < pass.groups; group++) {
        EACH for (int k = 1; k < radix; k++) twiddles[k] = entry_of(pass.roots, k * group * pass.root_step);
        EACH_VECTOR(at, run) {
            const int64_t first = group * pass.from.pitch + at;
            EACH for (int j = 0; j < radix; j++) {
                /* The inverse of four points is the transform of points 0, 3, 2 and 1. */
                const int place = radix == 4 && j % 2 && pass.is_inverse ? 4 - j : j;
                x[j] = load_point(pass.from, first + place * apart);
            }
            y[0] = x[0];
            if (radix == 2) {
                y[0] = sum_of(x[0], x[1]), y[1] = difference_of(x[0], x[1]);
            } else if (radix == 4) {
                const complex_vec even = sum_of(x[0], x[2]), odd = sum_of(x[1], x[3]);
                y[0] = sum_of(even, odd), y[2] = difference_of(even, odd);
                cross(difference_of(x[0], x[2]), difference_of(x[1], x[3]), &y[3], &y[1]);
            } else {
                /* Mirrored points share their cosines, and their sines but for the sign. */
                EACH for (int j = 1; j <= radix / 2; j++) {
                    const complex_vec sum = sum_of(x[j], x[radix - j]);
                    x[radix - j] = difference_of(x[j], x[radix - j]), x[j] = sum;
                    y[0] = sum_of(y[0], sum);
                }
                EACH for (int k = 1; k <= radix / 2; k++) {
                    complex_vec cosines = add_scaled(x[0], x[1], own[k].re), sines = scaled(x[radix - 1], own[k].im);
                    int turns = k;
                    EACH for (int j = 2; j <= radix / 2; j++) {
                        turns += turns + k < radix ? k : k - radix;
                        cosines = add_scaled(cosines, x[j], own[turns].re);
                        sines = add_scaled(sines, x[radix - j], own[turns].im);
                    }
                    cross(cosines, sines, &y[k], &y[radix - k]);
                }
            }
            EACH for (int k = 0; k < radix; k++) {
                const complex_vec result = is_last ? scaled(y[k], splat(pass.scale))
                                           : k > 0 ? product_of(y[k], twiddles[k])
                                                   : y[k];
                store_point(pass.to, (group * radix + k) * run + at, result);
            }
        }
    }
}

#undef PASS
#undef EACH
#undef MOST_POINTS
