#include "../kernels.h"

#ifdef __aarch64__
#define SET_NEON
#define REAL_BYTES 4
#define KERNELS tbn_neon_float32
#include "../set.h"
#endif
