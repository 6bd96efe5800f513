// Between the core's types and LibTorch's.
#pragma once

#include "tensorbridge_backend.h"

#include <c10/core/ScalarType.h>
#include <c10/util/ArrayRef.h>

namespace tb {

// In the order of tb_dtype.
inline constexpr c10::ScalarType scalar_types[] = {c10::ScalarType::Undefined,
                                                   c10::kFloat,
                                                   c10::kDouble,
                                                   c10::kChar,
                                                   c10::kShort,
                                                   c10::kInt,
                                                   c10::kLong,
                                                   c10::kByte,
                                                   c10::kBool,
                                                   c10::kComplexFloat,
                                                   c10::kComplexDouble};

inline c10::ScalarType scalar_type_of(int32_t dtype) {
    return scalar_types[dtype];
}

// TB_UNKNOWN_DTYPE for a type that cannot be passed.
inline int32_t dtype_of(c10::ScalarType type) {
    const auto *found = std::find(std::begin(scalar_types), std::end(scalar_types), type);
    return found == std::end(scalar_types) ? 0 : static_cast<int32_t>(found - scalar_types);
}

inline c10::IntArrayRef shape_of(const tb_spec &spec) {
    return {spec.shape, static_cast<size_t>(std::max(spec.rank, 0))};
}

inline c10::ArrayRef<tb_spec> inputs_in(const tb_options &options) {
    return {options.inputs, options.inputs ? options.input_count : 0};
}

// As a shell takes it, since the name may be a model's.
inline std::string input_flag(const std::string &name, const std::string &description) {
    const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '_' || letter == '.'; };
    if (std::all_of(name.begin(), name.end(), is_plain)) return " --input " + name + "=" + description;
    std::string quoted;
    for (const char letter : name) quoted += letter == '\'' ? "'\\''" : std::string(1, letter < ' ' ? '?' : letter);
    return " --input '" + quoted + "=" + description + "'";
}

} // namespace tb
