// The graph in a TensorFlow Lite file, read apart from Arm NN, whose parser trusts much of what it finds.
#pragma once

#include "flatbuffer.hpp"

namespace tb {

enum class LiteType : int8_t { float32, float16, int32, uint8, int64, string, boolean, int16, complex64, int8 };

struct LiteTensor {
    std::string name;
    std::vector<std::string> keys; // its names in the signature of the SavedModel that the file was converted from
    LiteType type;
    std::vector<int32_t> shape;
    std::vector<int32_t> signature; // the shape with -1 for each free extent
    Span shape_place, data;         // `data` is empty unless the tensor is a constant
    std::vector<float> scales;      // none, one, or one for each channel
    std::vector<int64_t> zero_points;
    bool is_sparse;

    int64_t element_count() const;
    size_t element_size() const; // 0 for a type that Arm NN lacks
};

struct LiteOperator {
    std::string name;                     // "FULLY_CONNECTED", or a custom operator's own
    std::vector<int32_t> inputs, outputs; // indices of tensors, without optional ones that are left out at the end
    Span inputs_place;
    uint8_t options_type;
    Table options;
};

class LiteFile {
  public:
    explicit LiteFile(const std::string &path);
    LiteFile(const LiteFile &) = delete;

    const Bytes bytes;
    std::vector<LiteTensor> tensors;
    std::vector<LiteOperator> operators;
    // Arm NN gives a result that nothing reads the memory of another, so such results follow the declared outputs.
    std::vector<int32_t> inputs, outputs;
    size_t declared_output_count, outputs_place;

    // The values of a constant of the type int32.
    std::vector<int32_t> integers(const LiteTensor &tensor) const;

    // Whether the file was converted with a free batch, along axis 0 of some input.
    bool has_free_batch() const;
    // The tensor's shape for that batch.
    std::vector<int32_t> shape_for(const LiteTensor &tensor, int64_t batch) const;
    int64_t count_for(const LiteTensor &tensor, int64_t batch) const;
    // Whether an operator turns float32 into a quantised type.
    bool quantises_floats() const;
    // Whether an operator reads the tensor.
    bool is_read(int32_t tensor) const;
};

// The name of a built-in operator.
std::string operator_name(int32_t code);

} // namespace tb
