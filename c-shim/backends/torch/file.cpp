#include "file.hpp"

#include "../guarded.hpp"

#include <torch/csrc/jit/serialization/import.h>

#include <fstream>
#include <sstream>

namespace tb {
namespace {

// A PyTorch archive starts with its pickle, which is not compressed, and ends with its list of files.
std::string both_ends(const std::string &path) {
    constexpr std::streamoff most = 1 << 20;
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    const std::streamoff size = std::max<std::streamoff>(file.tellg(), 0), part = std::min(size, most);
    std::string bytes(static_cast<size_t>(2 * part), '\0');
    file.seekg(0).read(bytes.data(), part);
    file.seekg(size - part).read(bytes.data() + part, part);
    return bytes;
}

std::string python_string(const std::string &text) {
    std::string quoted = "'";
    for (const char letter : text) {
        if (letter == '\'' || letter == '\\' || letter == '\n') quoted += '\\';
        quoted += letter == '\n' ? 'n' : letter;
    }
    return quoted + "'";
}

std::string why_unreadable(const std::string &path, const std::string &reason) {
    const std::string bytes = both_ends(path), name = python_string(path);
    const auto has = [&](const char *text) { return bytes.find(text) != std::string::npos; };
    const std::string save = ".save('scripted.pt')";
    const bool is_zip = bytes.compare(0, 2, "PK") == 0;

    if (is_zip && !has("PK\x05\x06")) return "the file is cut short: its archive has no end. Copy or save it again.";
    if (has("/archive_format") || has("serialized_exported_program"))
        return "this is a torch.export program (.pt2), not TorchScript. Convert it in Python: program = "
               "torch.export.load(" +
               name + "); torch.jit.trace(program.module(), program.example_inputs[0])" + save;
    if (has("/constants.pkl") || has("/code/__torch__"))
        return "LibTorch cannot read this TorchScript file (" + reason +
               "). It is damaged, needs a custom operator, or is from a newer PyTorch: save it again, or use that "
               "PyTorch's LibTorch.";
    if (has("_forward_hooks"))
        return "this is a pickled Python module, not TorchScript. Convert it in Python, where its class is defined: "
               "model = torch.load(" +
               name + ", map_location='cpu', weights_only=False); torch.jit.script(model.eval())" + save;
    if (has("torch._utils"))
        return "this is a state_dict or a checkpoint, which holds weights but no network. Make the model in Python, "
               "then convert it: model.load_state_dict(torch.load(" +
               name + ", map_location='cpu')); torch.jit.script(model.eval())" + save;
    return std::string("this ") + (is_zip ? "zip archive" : "file") +
           " holds no TorchScript model. Write one in Python: torch.jit.script(model.eval())" + save;
}

} // namespace

std::string reason_of(const std::exception &exception) {
    const auto *error = dynamic_cast<const c10::Error *>(&exception);
    std::string text = error ? error->what_without_backtrace() : exception.what();
    text = text.substr(0, text.find("\nException raised from"));
    // The interpreter puts the reason after the traceback's last mark.
    const size_t mark = text.rfind("<--- HERE");
    const size_t label = text.find("Error: ", mark == std::string::npos ? 0 : mark);
    if (label != std::string::npos) text.erase(0, label + 7);
    std::string line, word;
    for (std::istringstream words(text); line.size() < 500 && words >> word;) line += (line.empty() ? "" : " ") + word;
    if (!line.empty() && line.back() == '.') line.pop_back();
    return line;
}

torch::jit::Module read_module(const std::string &path) {
    try {
        return torch::jit::load(path, c10::Device(c10::kCPU));
    } catch (const std::exception &exception) {
        throw Failure(TB_ERROR_FILE, why_unreadable(path, reason_of(exception)));
    }
}

} // namespace tb
