// A TensorFlow Lite graph that is loaded into Arm NN, for one batch size and one thread at a time.
#pragma once

#include "tflite.hpp"

#include <armnn/IRuntime.hpp>

#include <memory>

namespace tb {

class Network {
  public:
    // With `in_place`, Arm NN reads and writes the given memory itself instead of copying; not every graph allows it.
    Network(const LiteFile &file, int64_t batch, bool in_place);
    ~Network();
    Network(const Network &) = delete;

    // Of memory that is used in place.
    static constexpr size_t alignment = sizeof(size_t);
    // The network for a batch of 1 if a trial shows that it runs in place, and otherwise null.
    static std::unique_ptr<Network> try_in_place(const LiteFile &file);

    const int64_t batch;

    // The memory of each of the file's inputs and outputs, in its own type.
    void run(const std::vector<void *> &input_data, const std::vector<void *> &output_data);

  private:
    armnn::NetworkId id = 0;
    std::vector<std::pair<size_t, armnn::BindingPointInfo>> input_points; // each with its place among the file's inputs
    std::vector<armnn::BindingPointInfo> output_points;
    armnn::InputTensors inputs;
    armnn::OutputTensors outputs;
};

// Starts Arm NN if need be, and gives its version and the back end that it prefers.
const std::string &armnn_version();

// Arm NN's reason for an exception, without the places in its own source.
std::string reason_of(const std::exception &exception);

} // namespace tb
