// Says what a TensorFlow Lite file means in the forms that Arm NN reads.
#pragma once

#include "tflite.hpp"

namespace tb {

// The file with fixed shapes for `batch`, no unused results, no marks for inputs that are left out, and no axes or
// sizes that count from the end. It must have passed `check_file`.
Bytes restate(const LiteFile &file, int64_t batch);

} // namespace tb
