#include "../kernels.h"

#ifdef TBN_HAS_AVX512_BFLOAT16
#define SET_AVX512
#define REAL_BYTES 4
#define PAIR_KERNELS tbn_avx512_bfloat16
#include "../set.h"
#endif
