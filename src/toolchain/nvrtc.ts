// NVRTC compiles a plan's kernels for a CUDA device. It is not part of NVIDIA's driver, so `setup cuda` installs it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { managedFolder } from './places.js';

/** What version 12 compiles loads with every driver for CUDA 12 or later. */
export const NVRTC = { conda: 'cuda-nvrtc=12.*', wheel: 'nvidia-cuda-nvrtc-cu12', file: 'libnvrtc.so.12' } as const;

/** The name of a link to its folder, beside the plug-ins. */
export const NVRTC_LINK = join('tensorbridge', 'nvrtc');

/** The folder of the copy that `setup` installed. The plug-in finds a toolkit's own copy by itself. */
export function installedNvrtc(): string | undefined {
  return ['lib', 'nvidia/cuda_nvrtc/lib']
    .map((folder) => join(managedFolder('cuda'), folder))
    .find((folder) => existsSync(join(folder, NVRTC.file)));
}
