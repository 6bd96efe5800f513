/* NVIDIA's compiler of kernels, which is not part of its driver. */
#ifndef TBD_CUDA_COMPILER_H
#define TBD_CUDA_COMPILER_H

#include "../driver.h"

/* Both take the newest NVRTC that knows the GPU, and whose code a driver for CUDA `newest_major` can load.
 * `architecture` is 90 for sm_90. The caller frees *image. */
tb_status tbd_find_nvrtc(int newest_major, int architecture, tbd_facts *facts, tb_error *error);
tb_status tbd_compile_for_cuda(const char *source, int newest_major, int architecture, char **image, tb_error *error);

#endif
