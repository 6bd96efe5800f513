#include "network.hpp"

#include "checks.hpp"
#include "restate.hpp"

#include <armnn/Version.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <algorithm>
#include <mutex>

namespace tb {
namespace {

// There is one for the process, and it is never destroyed: that would unload the back ends under any other.
struct Runtime {
    armnn::IRuntime &armnn = *armnn::IRuntime::CreateRaw({});
    std::vector<armnn::BackendId> backends; // the fastest first
    std::string version;
    std::mutex lock;

    Runtime() {
        const auto &registered = armnn.GetDeviceSpec().GetSupportedBackends();
        for (const char *name : {"CpuAcc", "GpuAcc", "CpuRef"})
            if (registered.count(name)) backends.emplace_back(name);
        if (backends.empty())
            throw Failure(TB_ERROR_NO_RUNTIME,
                          "Arm NN has no back end to compute with. On Debian, run 'apt-get install "
                          "libarmnn-cpuref-backend22' as root.");
        version = ARMNN_VERSION " (" + backends[0].Get() + ")";
    }

    bool is_accelerated() const { return backends[0] != armnn::BackendId("CpuRef"); }
};

Runtime &runtime() {
    static Runtime *const one = new Runtime;
    return *one;
}

// The parser reports an operator that it cannot take as "Failed to parse operator #N ... error: REASON".
[[noreturn]] void refuse_unparsed(const LiteFile &file, const std::string &text) {
    if (text.find("doesn't conform") != text.npos) refuse_damaged("it fails the format's own checks");
    const size_t number = text.find("operator #"), label = text.find("error: ");
    const size_t index = number == text.npos ? SIZE_MAX : std::strtoul(&text[number + 10], nullptr, 10);
    const std::string reason = reason_of(std::runtime_error(text.substr(label == text.npos ? 0 : label + 7)));
    refuse_lacking((index < file.operators.size() ? "this form of the operator " + file.operators[index].name
                                                  : "something that this model needs") +
                   " (" + reason + ")");
}

void check_size(const LiteFile &file, int32_t index, int64_t batch, const armnn::TensorInfo &info) {
    const LiteTensor &tensor = file.tensors[index];
    if (static_cast<size_t>(file.count_for(tensor, batch)) * tensor.element_size() != info.GetNumBytes())
        refuse_lacking("the type or the shape of the tensor '" + tensor.name + "'");
}

// Later versions ask for work in place in other ways, so there it is not used.
constexpr bool can_work_in_place = ARMNN_MAJOR_VERSION <= 22;

armnn::NetworkId load(const armnn::INetwork &parsed, [[maybe_unused]] bool in_place) {
    Runtime &shared = runtime();
    armnn::NetworkId id;
    std::string message;
#if ARMNN_MAJOR_VERSION <= 22
    armnn::OptimizerOptions options;
    options.m_ImportEnabled = in_place;
    std::vector<std::string> messages;
    armnn::IOptimizedNetworkPtr optimized(nullptr, nullptr);
    try {
        optimized = armnn::Optimize(parsed, shared.backends, shared.armnn.GetDeviceSpec(), options,
                                    armnn::Optional<std::vector<std::string> &>(messages));
    } catch (const armnn::Exception &) {
        if (messages.empty()) throw;
    }
    if (!optimized) throw std::runtime_error(messages.empty() ? "it cannot be optimised" : messages.front());
    const auto status = shared.armnn.LoadNetwork(id, std::move(optimized), message, {in_place, in_place});
#else
    auto optimized = armnn::Optimize(parsed, shared.backends, shared.armnn.GetDeviceSpec());
    const auto status = shared.armnn.LoadNetwork(id, std::move(optimized), message);
#endif
    if (status != armnn::Status::Success) throw std::runtime_error(message);
    return id;
}

} // namespace

std::string reason_of(const std::exception &exception) {
    std::string text = exception.what();
    text = text.substr(0, std::min({text.find(" at function "), text.find(" at  ["), text.find(" at ./"),
                                    text.find(", falling back"), size_t(600)}));
    std::replace(text.begin(), text.end(), '\n', ' ');
    return text.erase(text.find_last_not_of(" .") + 1);
}

const std::string &armnn_version() {
    return runtime().version;
}

Network::Network(const LiteFile &file, int64_t batch, bool in_place) : batch(batch) {
    const std::lock_guard<std::mutex> lock(runtime().lock);
    const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    check_extents(file, batch);
    const Bytes bytes = restate(file, batch);
    armnn::INetworkPtr parsed(nullptr, nullptr);
    try {
        parsed = parser->CreateNetworkFromBinary(bytes);
    } catch (const armnn::Exception &exception) {
        refuse_unparsed(file, exception.what());
    }
    for (size_t i = 0; i < file.inputs.size(); i++) {
        const int32_t index = file.inputs[i];
        // Arm NN drops an input that nothing uses.
        if (!file.is_read(index) && !std::count(file.outputs.begin(), file.outputs.end(), index)) continue;
        armnn::BindingPointInfo point = parser->GetNetworkInputBindingInfo(0, file.tensors[index].name);
        check_size(file, index, batch, point.second);
#if ARMNN_MAJOR_VERSION >= 27
        point.second.SetConstant(true);
#endif
        input_points.emplace_back(i, point);
    }
    for (const int32_t index : file.outputs) {
        output_points.push_back(parser->GetNetworkOutputBindingInfo(0, file.tensors[index].name));
        check_size(file, index, batch, output_points.back().second);
    }
    id = load(*parsed, in_place);
}

Network::~Network() {
    const std::lock_guard<std::mutex> lock(runtime().lock);
    runtime().armnn.UnloadNetwork(id);
}

void Network::run(const std::vector<void *> &input_data, const std::vector<void *> &output_data) {
    inputs.clear();
    outputs.clear();
    for (const auto &[i, point] : input_points)
        inputs.emplace_back(point.first, armnn::ConstTensor(point.second, input_data[i]));
    for (size_t o = 0; o < output_points.size(); o++)
        outputs.emplace_back(output_points[o].first, armnn::Tensor(output_points[o].second, output_data[o]));
    // The accelerated back ends share one scheduler between all networks.
    std::unique_lock<std::mutex> lock(runtime().lock, std::defer_lock);
    if (runtime().is_accelerated()) lock.lock();
    if (runtime().armnn.EnqueueWorkload(id, inputs, outputs) != armnn::Status::Success)
        throw std::runtime_error("an operator failed");
}

std::unique_ptr<Network> Network::try_in_place(const LiteFile &file) {
    if (!can_work_in_place || runtime().is_accelerated()) return nullptr;
    // For an output that the graph goes on to use, Arm NN would copy without saying so.
    for (const int32_t output : file.outputs)
        if (file.is_read(output)) return nullptr;
    std::vector<Bytes> memory;
    const auto zeros = [&](const std::vector<int32_t> &indices) {
        std::vector<void *> data;
        for (const int32_t index : indices)
            data.push_back(memory.emplace_back(file.tensors[index].element_count() * sizeof(float)).data());
        return data;
    };
    try {
        auto network = std::make_unique<Network>(file, 1, true);
        network->run(zeros(file.inputs), zeros(file.outputs));
        return network;
    } catch (const std::exception &) {
        return nullptr;
    }
}

} // namespace tb
