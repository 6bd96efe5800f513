// AOTInductor's code checks no input unless an environment variable tells it to, and would read past a wrong one. Only
// the C++ source in its package says what it expects.
#pragma once

#include "program.hpp"

namespace tb {

struct Extent {
    int64_t least = 0, most = INT64_MAX; // equal for a fixed extent
    bool is_read = false;                // the code takes a size from this extent, and assumes it of the unread ones
};

struct WrapperInput {
    int32_t dtype = TB_UNKNOWN_DTYPE;
    std::vector<Extent> extents;
    bool is_dense = true, is_written = false;
};

struct Wrapper {
    std::vector<WrapperInput> inputs;
    Traits traits;
};

Wrapper read_wrapper(const std::string &source);

} // namespace tb
