#include "../kernels.h"

#ifdef __x86_64__
#define SET_AVX2
#define REAL_BYTES 8
#define KERNELS tbn_avx2_float64
#include "../set.h"
#endif
