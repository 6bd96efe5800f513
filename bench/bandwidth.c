/* `bandwidth BYTES SWEPT` prints how many GB/s one core reads from an array of BYTES, after other work has gone through
 * SWEPT bytes. Build it with `cc -O2 bandwidth.c`. */
#define _POSIX_C_SOURCE 200809L
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TRIALS = 100, LINE = 64 };

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    const size_t bytes = (strtoull(arguments[1], NULL, 10) / LINE + 1) * LINE, swept = strtoull(arguments[2], NULL, 10);
    volatile uint8_t *weights = memset(aligned_alloc(LINE, bytes), 1, bytes), *other = calloc(swept + 1, 1);
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        for (size_t at = 0; at < swept; at += LINE) other[at]++;
        seconds();
        const double start = seconds();
        for (size_t at = 0; at < bytes; at += LINE) (void)weights[at];
        const double rate = 1e-9 * (double)bytes / (seconds() - start);
        if (rate > best) best = rate;
    }
    printf("%.1f\n", best);
    return 0;
}
