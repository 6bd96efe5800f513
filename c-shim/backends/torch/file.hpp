// Reading a TorchScript file and the libraries that it needs, and LibTorch's errors.
#pragma once

#include "tensorbridge_backend.h"

#include <torch/csrc/jit/api/module.h>

namespace tb {

// The module, on the CPU.
torch::jit::Module read_module(const std::string &path);

// LibTorch's reason for an exception, on one line and without its tracebacks.
std::string reason_of(const std::exception &exception);

// Code that PyTorch has built links to libtorch.so, often with no path to it.
void load_whole_libtorch();

// They register their operators as they load, and stay until the process ends.
void load_operators(const tb_options &options);

} // namespace tb
