// Shared libraries that a model brings with it.
#pragma once

#include "tensorbridge_backend.h"

namespace tb {

// Code that PyTorch has built links to libtorch.so, often with no path to it.
void load_whole_libtorch();

// They register their operators as they load, and stay until the process ends.
void load_operators(const tb_options &options);

} // namespace tb
