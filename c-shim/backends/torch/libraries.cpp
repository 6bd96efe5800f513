#include "libraries.hpp"

#include "../guarded.hpp"

#include <ATen/Parallel.h>
#include <torch/version.h>

#include <dlfcn.h>
#include <unistd.h>

namespace tb {

void load_whole_libtorch() {
    Dl_info part{};
    if (!dladdr(reinterpret_cast<void *>(&at::init_num_threads), &part)) return;
    const std::string path = part.dli_fname;
    dlopen((path.substr(0, path.rfind('/') + 1) + "libtorch.so").c_str(), RTLD_LAZY);
}

void load_operators(const tb_options &options) {
    if (options.operator_count) load_whole_libtorch();
    for (size_t i = 0; i < options.operator_count; i++) {
        const std::string path = options.operators[i];
        const bool is_here = path.find('/') == std::string::npos && access(path.c_str(), F_OK) == 0;
        if (!dlopen((is_here ? "./" + path : path).c_str(), RTLD_NOW | RTLD_LOCAL))
            throw Failure(TB_ERROR_FILE, "the library of operators '" + path + "' does not load (" + dlerror() +
                                             "). Check its path, and that it was built for LibTorch " TORCH_VERSION
                                             ".");
    }
}

} // namespace tb
