#include "file.hpp"

#include "../guarded.hpp"

#include <ATen/Parallel.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/version.h>

#include <dlfcn.h>
#include <sstream>
#include <unistd.h>

namespace tb {
namespace {

std::string why_unreadable(const std::string &reason) {
    if (reason.find("central directory") != std::string::npos)
        return "the file is cut short: its archive has no end. Copy or save it again.";
    for (const char *label : {"Unknown builtin op: ", "Unknown type name '__torch__.torch.classes."}) {
        const size_t found = reason.find(label), start = found + std::strlen(label);
        if (found == std::string::npos) continue;
        const std::string missing = reason.substr(start, reason.find_first_of(" '", start) - start);
        const std::string subject = "the model needs '" + missing.substr(0, missing.find_last_not_of('.') + 1) + "', ";
        if (missing.starts_with("aten::") || missing.starts_with("prim::"))
            return subject + "which LibTorch " TORCH_VERSION " lacks. Use the LibTorch of the PyTorch that saved it.";
        return subject + "a custom operator. Name the shared library that registers it: --operators LIBRARY.so on the "
                         "command line, and operators='LIBRARY.so' in `load`.";
    }
    return "LibTorch " TORCH_VERSION " cannot read this file as TorchScript (" + reason +
           "). It is something else, is damaged, or is from a newer PyTorch: save it again, or use that PyTorch's "
           "LibTorch.";
}

// What LibTorch adds for its own developers.
std::string without_noise(std::string text) {
    for (const char *tail :
         {"\nException raised from", "\nframe #0", "Here are some suggestions", "\nThe original call is",
          "Could not find any similar ops", "\n  File \"", "\nSerialized", ", please report a bug"})
        text = text.substr(0, text.find(tail));
    for (const auto &[first, last] : {std::pair{"[enforce fail at ", "] "}, {" INTERNAL ASSERT FAILED at \"", "\":"}}) {
        const size_t start = text.find(first), end = text.find(last, start);
        if (end != std::string::npos) text.erase(start, text.find(' ', end) - start);
    }
    return text;
}

} // namespace

std::string reason_of(const std::exception &exception) {
    const auto *error = dynamic_cast<const c10::Error *>(&exception);
    std::string text = error ? error->what_without_backtrace() : exception.what();
    // The interpreter puts the reason after the traceback's last mark.
    const size_t mark = text.rfind("<--- HERE");
    const size_t label = text.find("Error: ", mark == std::string::npos ? 0 : mark);
    if (label != std::string::npos) text.erase(0, label + 7);
    std::string line, word;
    for (std::istringstream words(without_noise(text)); line.size() < 500 && words >> word;)
        line += (line.empty() ? "" : " ") + word;
    if (!line.empty() && (line.back() == '.' || line.back() == ':')) line.pop_back();
    return line;
}

torch::jit::Module read_module(const std::string &path) {
    try {
        return torch::jit::load(path, c10::Device(c10::kCPU));
    } catch (const std::exception &exception) {
        throw Failure(TB_ERROR_FILE, why_unreadable(reason_of(exception)));
    }
}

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
