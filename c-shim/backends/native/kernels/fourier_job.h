/* What steps/fourier.c asks of kernels/fourier.h. */
#ifndef TBN_FOURIER_JOB_H
#define TBN_FOURIER_JOB_H

#include "kernels.h"

typedef struct tbn_fourier_job tbn_fourier_job;

/* A greater prime factor is cheaper by Bluestein's method. */
#define TBN_GREATEST_RADIX 61

/* Transforms of several lines at once. A buffer has their real parts and, `plane` elements on, their imaginary ones.
 * Each part has point 0 of every line, then point 1, and so on, and a vector to spare. */
struct tbn_fourier_job {
    int64_t lines, plane;
    int64_t points; /* complex ones */
    int64_t padded; /* the same, or the length of Bluestein's convolution */
    int64_t count;  /* of the results that are wanted */
    bool is_inverse;
    /* One side is twice as many reals, which fill a buffer from its start. */
    bool takes_reals, gives_reals;
    double scale;
    /* Tables of complex numbers, the two parts of each together. */
    const void *roots, *padded_roots, *chirp, *filter;
};

/* Of the next pass over what is left of a length. It is 0 if there is no small one. */
static inline int tbn_radix_of(int64_t length) {
    if (length % 4 == 0) return 4;
    for (int radix = 2; radix <= TBN_GREATEST_RADIX; radix++) {
        if (length % radix == 0) return radix;
    }
    return length == 1;
}

#endif
