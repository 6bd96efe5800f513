#include "../kernels.h"

#ifdef __aarch64__
#define SET_NEON
#define REAL_BYTES 8
#define KERNELS tbn_neon_float64
#include "../set.h"
#endif
