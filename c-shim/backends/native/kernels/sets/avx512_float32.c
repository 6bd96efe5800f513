#include "../kernels.h"

#ifdef __x86_64__
#define SET_AVX512
#define REAL_BYTES 4
#define KERNELS tbn_avx512_float32
#include "../set.h"
#endif
