#include "../kernels.h"

#define SET_PORTABLE
#define REAL_BYTES 8
#define KERNELS tbn_portable_float64
#include "../set.h"
