// A TorchScript method as plain data, for `tensorbridge compile`. src/compiler/import/torch/script/format.ts has the
// layout; the two come from one version, so it is not a stable interface.
#pragma once

#include "script.hpp"

namespace tb {

struct PlainGraph {
    std::string json, bytes;
};

PlainGraph plain_graph_of(const Script &script);

} // namespace tb
