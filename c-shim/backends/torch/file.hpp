// Reading a TorchScript file, and LibTorch's errors.
#pragma once

#include <torch/csrc/jit/api/module.h>

namespace tb {

// The module, on the CPU.
torch::jit::Module read_module(const std::string &path);

// LibTorch's reason for an exception, on one line and without its tracebacks.
std::string reason_of(const std::exception &exception);

} // namespace tb
