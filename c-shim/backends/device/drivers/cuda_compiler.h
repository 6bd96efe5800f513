/* NVIDIA's compiler of kernels, which is not part of its driver. */
#ifndef TBD_CUDA_COMPILER_H
#define TBD_CUDA_COMPILER_H

#include "../driver.h"

/* Opens an NVRTC whose code a driver for CUDA `newest_major` can load. */
tb_status tbd_open_nvrtc(int newest_major, const char **version, tb_error *error);

/* `architecture` is 90 for sm_90. The caller frees *image. */
tb_status tbd_compile_for_cuda(const char *source, int architecture, char **image, tb_error *error);

#endif
