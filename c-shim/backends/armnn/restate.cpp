#include "restate.hpp"

#include "checks.hpp"

#include <map>

namespace tb {
namespace {

// The values that the operator's input at `position`, a constant, should have.
std::vector<int32_t> plain_values(const LiteFile &file, const LiteOperator &op, size_t position, int64_t batch) {
    const auto input = [&](size_t at) -> const LiteTensor & { return file.tensors[op.inputs[at]]; };
    std::vector<int32_t> values = file.integers(input(position));
    if ((op.name == "MEAN" && position == 1) || (op.name == "SPLIT" && position == 0)) {
        const auto rank = static_cast<int32_t>(input(1 - position).shape.size());
        for (int32_t &axis : values) axis += axis < 0 ? rank : 0;
    } else if (op.name == "SLICE" && position == 2) {
        const std::vector<int32_t> shape = file.shape_for(input(0), batch), begin = file.integers(input(1));
        for (size_t axis = 0; axis < values.size(); axis++)
            if (values[axis] == -1) values[axis] = shape[axis] - begin[axis];
    }
    return values;
}

} // namespace

Bytes restate(const LiteFile &file, int64_t batch) {
    std::map<size_t, int32_t> words; // by their places in the file
    const auto set = [&](size_t place, const std::vector<int32_t> &values, const std::string &owner) {
        for (size_t i = 0; i < values.size(); i++)
            if (words.emplace(place + i * sizeof(int32_t), values[i]).first->second != values[i])
                refuse_lacking("negative axes and sizes, and those of " + owner + " are shared with another operator");
    };
    for (const LiteTensor &tensor : file.tensors)
        set(tensor.shape_place.start, file.shape_for(tensor, batch), "'" + tensor.name + "'");
    for (const LiteOperator &op : file.operators) {
        const int32_t count = static_cast<int32_t>(op.inputs.size());
        if (op.inputs.size() < op.inputs_place.count) set(op.inputs_place.start - sizeof count, {count}, op.name);
        for (size_t i = 0; i < op.inputs.size(); i++)
            if (op.inputs[i] >= 0)
                set(file.tensors[op.inputs[i]].data.start, plain_values(file, op, i, batch), op.name);
        if (op.name != "PACK" && op.name != "UNPACK") continue;
        const int32_t axis = op.options.scalar<int32_t>(pack_axis_field);
        const auto rank =
            static_cast<int32_t>(file.tensors[op.name == "PACK" ? op.outputs[0] : op.inputs[0]].shape.size());
        if (axis < 0) set(op.options.locate(pack_axis_field), {axis + rank}, op.name);
    }

    // The longer list of outputs goes at the end.
    const size_t list = (file.bytes.size() + 3) / 4 * 4;
    words[file.outputs_place] = static_cast<int32_t>(list - file.outputs_place);
    words[list] = static_cast<int32_t>(file.outputs.size());
    set(list + sizeof(int32_t), file.outputs, "the outputs");

    Bytes bytes = file.bytes;
    bytes.resize(list + (file.outputs.size() + 1) * sizeof(int32_t));
    for (const auto &[place, word] : words) std::memcpy(&bytes[place], &word, sizeof word);
    return bytes;
}

} // namespace tb
