#include "ports.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tb {
namespace {

template <class Action> void with_integer_type(LiteType type, Action action) {
    if (type == LiteType::uint8) action(uint8_t{});
    if (type == LiteType::int8) action(int8_t{});
    if (type == LiteType::int16) action(int16_t{});
}

float zero_point(const LiteTensor &tensor) {
    return tensor.zero_points.empty() ? 0.0f : static_cast<float>(tensor.zero_points[0]);
}

} // namespace

bool is_quantised(const LiteTensor &tensor) {
    return tensor.element_size() == 1 || tensor.element_size() == 2;
}

tb_backend_tensor describe_port(const LiteTensor &tensor, bool free_batch, const tb_spec *expected,
                                size_t expected_count) {
    tb_backend_tensor port{};
    port.spec.name = tensor.name.c_str();
    for (size_t i = 0; expected && i < expected_count; i++)
        for (const std::string &key : tensor.keys)
            if (key == expected[i].name) port.spec.name = key.c_str();
    port.spec.dtype = TB_FLOAT32;
    port.spec.rank = static_cast<int32_t>(tensor.shape.size());
    bool found = !free_batch;
    for (size_t axis = 0; axis < tensor.shape.size(); axis++) {
        const bool is_batch = !found && tensor.signature[axis] < 0;
        port.spec.shape[axis] = !is_batch ? tensor.shape[axis] : tensor.shape[axis] == 1 ? TB_ANY - 1 : TB_ANY;
        found |= is_batch;
    }
    return port;
}

void refuse_nan(const LiteTensor &tensor, const float *values, int64_t count) {
    if (std::any_of(values, values + count, [](float value) { return std::isnan(value); }))
        throw Failure(
            TB_ERROR_ARGUMENT,
            "input '" + tensor.name +
                "' holds a NaN, which the quantised model has no way to represent. Replace it before the call.");
}

void quantise(const LiteTensor &tensor, const float *from, void *to, int64_t count) {
    with_integer_type(tensor.type, [&](auto integer) {
        using Limits = std::numeric_limits<decltype(integer)>;
        for (int64_t i = 0; i < count; i++) {
            const float level = std::round(from[i] / tensor.scales[0]) + zero_point(tensor);
            static_cast<decltype(integer) *>(to)[i] =
                static_cast<decltype(integer)>(std::clamp<float>(level, Limits::min(), Limits::max()));
        }
    });
}

void dequantise(const LiteTensor &tensor, const void *from, float *to, int64_t count) {
    with_integer_type(tensor.type, [&](auto integer) {
        const auto *levels = static_cast<const decltype(integer) *>(from);
        for (int64_t i = 0; i < count; i++) to[i] = (levels[i] - zero_point(tensor)) * tensor.scales[0];
    });
}

} // namespace tb
