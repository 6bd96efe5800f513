// A .pt2 file from AOTInductor, which holds machine code.
#pragma once

#include "program.hpp"

namespace tb {

// Null for a file of another kind.
ProgramPointer open_package(const std::string &path, const tb_options &options);

} // namespace tb
