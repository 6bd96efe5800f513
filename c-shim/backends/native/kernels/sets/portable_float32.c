#include "../kernels.h"

#define SET_PORTABLE
#define REAL_BYTES 4
#define KERNELS tbn_portable_float32
#include "../set.h"
