// What must hold before Arm NN sees a file. It aborts on some faults, and computes wrong numbers from others.
#pragma once

#include "tflite.hpp"

namespace tb {

void check_file(const LiteFile &file);

// What must also hold for each batch size.
void check_extents(const LiteFile &file, int64_t batch);

// Parts of `check_file`.
void refuse_missing_operators(const LiteFile &file);
void check_operator(const LiteFile &file, const LiteOperator &op);

// Refuses the model for something that Arm NN lacks: "the operator GELU".
[[noreturn]] void refuse_lacking(const std::string &what);

// In the options of PACK and UNPACK.
constexpr int pack_axis_field = 1;

} // namespace tb
