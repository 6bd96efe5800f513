#include "../kernels.h"

#define SET_PORTABLE
#define REAL_BYTES 4
#define PAIR_KERNELS tbn_portable_bfloat16
#include "../set.h"
