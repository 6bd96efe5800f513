#include "tflite.hpp"

#include <algorithm>
#include <climits>
#include <fstream>
#include <set>

namespace tb {
namespace {

// The fields of TensorFlow Lite's tables.
namespace model_field {
enum { operator_codes = 1, subgraphs = 2, buffers = 4, signatures = 7 };
}
namespace signature_field {
enum { inputs, outputs, graph = 4 };
}
namespace key_field {
enum { name, tensor };
}
namespace graph_field {
enum { tensors, inputs, outputs, operators };
}
namespace tensor_field {
enum { shape, type, buffer, name, quantization, sparsity = 6, shape_signature = 7 };
}
namespace quantization_field {
enum { scale = 2, zero_point = 3 };
}
namespace operator_field {
enum { code_index, inputs, outputs, options_type, options };
}
namespace code_field {
enum { small_code, custom_name, code = 3 };
}

Bytes read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    const std::streamoff size = file.tellg();
    if (size > INT_MAX) throw Failure(TB_ERROR_FILE, "Arm NN takes no file above 2 GiB. Export the model to ONNX.");
    Bytes bytes(static_cast<size_t>(std::max<std::streamoff>(size, 0)));
    if (!file.seekg(0).read(reinterpret_cast<char *>(bytes.data()), size))
        throw Failure(TB_ERROR_FILE, "the file cannot be read. Check its permissions.");
    return bytes;
}

const Table &entry(const std::vector<Table> &tables, size_t index, const char *what) {
    if (index >= tables.size()) refuse_damaged(std::string("it refers to a missing ") + what);
    return tables[index];
}

LiteTensor read_tensor(const Table &table, const std::vector<Table> &buffers) {
    LiteTensor tensor;
    tensor.name = table.text(tensor_field::name);
    tensor.type = static_cast<LiteType>(table.scalar<int8_t>(tensor_field::type));
    tensor.shape = table.vector<int32_t>(tensor_field::shape);
    tensor.shape_place = table.span(tensor_field::shape, sizeof(int32_t));
    tensor.signature = table.vector<int32_t>(tensor_field::shape_signature);
    if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
    tensor.data = entry(buffers, table.scalar<uint32_t>(tensor_field::buffer), "buffer").span(0, 1);
    tensor.scales = table.table(tensor_field::quantization).vector<float>(quantization_field::scale);
    tensor.zero_points = table.table(tensor_field::quantization).vector<int64_t>(quantization_field::zero_point);
    tensor.is_sparse = table.has(tensor_field::sparsity);
    return tensor;
}

LiteOperator read_operator(const Table &table, const std::vector<Table> &codes) {
    const Table &code = entry(codes, table.scalar<uint32_t>(operator_field::code_index), "operator code");
    // Old files have only the small code, and Arm NN reads only that one.
    const int32_t small = code.scalar<int8_t>(code_field::small_code), full = code.scalar<int32_t>(code_field::code);
    if (full && small != std::min(full, INT8_MAX)) refuse_damaged("an operator has two codes");
    std::string name = operator_name(full ? full : small);
    if (name == "CUSTOM") name = "'" + code.text(code_field::custom_name) + "'";
    std::vector<int32_t> inputs = table.vector<int32_t>(operator_field::inputs);
    while (!inputs.empty() && inputs.back() == -1) inputs.pop_back();
    return {name,
            inputs,
            table.vector<int32_t>(operator_field::outputs),
            table.span(operator_field::inputs, sizeof(int32_t)),
            table.scalar<uint8_t>(operator_field::options_type),
            table.table(operator_field::options)};
}

} // namespace

int64_t LiteTensor::element_count() const {
    int64_t count = 1;
    for (const int32_t extent : shape) count = std::min<int64_t>(count * std::max(extent, 0), INT_MAX);
    return count;
}

size_t LiteTensor::element_size() const {
    switch (type) {
    case LiteType::float32:
    case LiteType::int32: return 4;
    case LiteType::int16: return 2;
    case LiteType::uint8:
    case LiteType::int8: return 1;
    default: return 0;
    }
}

LiteFile::LiteFile(const std::string &path) : bytes(read_file(path)) {
    const Table model = Table::root(bytes);
    const std::vector<Table> graphs = model.tables(model_field::subgraphs),
                             buffers = model.tables(model_field::buffers),
                             codes = model.tables(model_field::operator_codes);
    const Table &graph = entry(graphs, 0, "graph");
    for (const Table &table : graph.tables(graph_field::tensors)) tensors.push_back(read_tensor(table, buffers));
    for (const Table &table : graph.tables(graph_field::operators)) operators.push_back(read_operator(table, codes));
    inputs = graph.vector<int32_t>(graph_field::inputs);
    outputs = graph.vector<int32_t>(graph_field::outputs);

    const auto check = [&](const std::vector<int32_t> &indices, int64_t least) {
        for (const int64_t index : indices)
            if (index < least || index >= static_cast<int64_t>(tensors.size()))
                refuse_damaged("it refers to a missing tensor");
    };
    check(inputs, 0);
    check(outputs, 0);
    for (const LiteOperator &op : operators) {
        check(op.inputs, -1);
        check(op.outputs, 0);
    }
    declared_output_count = outputs.size();
    outputs_place = graph.locate(graph_field::outputs);
    if (outputs.empty()) refuse_damaged("it has no output");
    std::set<int32_t> needed(outputs.begin(), outputs.end());
    for (const LiteOperator &op : operators) needed.insert(op.inputs.begin(), op.inputs.end());
    for (const LiteOperator &op : operators)
        for (const int32_t result : op.outputs)
            if (needed.insert(result).second) outputs.push_back(result);
    for (const Table &signature : model.tables(model_field::signatures)) {
        if (signature.scalar<uint32_t>(signature_field::graph) != 0) continue;
        for (const int side : {signature_field::inputs, signature_field::outputs})
            for (const Table &key : signature.tables(side))
                if (const size_t index = key.scalar<uint32_t>(key_field::tensor); index < tensors.size())
                    tensors[index].keys.push_back(key.text(key_field::name));
    }
}

std::vector<int32_t> LiteFile::integers(const LiteTensor &tensor) const {
    std::vector<int32_t> values(tensor.type == LiteType::int32 ? tensor.data.count / sizeof(int32_t) : 0);
    if (!values.empty()) std::memcpy(values.data(), &bytes[tensor.data.start], values.size() * sizeof(int32_t));
    return values;
}

bool LiteFile::has_free_batch() const {
    return std::any_of(inputs.begin(), inputs.end(), [&](int32_t index) {
        const LiteTensor &input = tensors[index];
        return !input.shape.empty() && input.signature[0] < 0 && input.shape[0] == 1;
    });
}

// The file has 1 for each free extent. Arm NN checks shapes against its own inference, so it refuses a graph in which
// one of them is not the batch.
std::vector<int32_t> LiteFile::shape_for(const LiteTensor &tensor, int64_t batch) const {
    std::vector<int32_t> shape = tensor.shape;
    const auto free = std::find_if(tensor.signature.begin(), tensor.signature.end(), [](int32_t n) { return n < 0; });
    if (free == tensor.signature.end()) return shape;
    // Arm NN counts a tensor's bytes in 32 bits.
    if (batch > INT_MAX / 4 / std::max<int64_t>(tensor.element_count(), 1))
        throw Failure(TB_ERROR_MEMORY, "a batch of " + std::to_string(batch) +
                                           " is too large for Arm NN. Split it, or load with independent_rows.");
    shape[free - tensor.signature.begin()] *= static_cast<int32_t>(batch);
    return shape;
}

int64_t LiteFile::count_for(const LiteTensor &tensor, int64_t batch) const {
    LiteTensor resized{};
    resized.shape = shape_for(tensor, batch);
    return resized.element_count();
}

bool LiteFile::quantises_floats() const {
    return std::any_of(operators.begin(), operators.end(), [&](const LiteOperator &op) {
        return op.name == "QUANTIZE" && !op.inputs.empty() && op.inputs[0] >= 0 &&
               tensors[op.inputs[0]].type == LiteType::float32;
    });
}

bool LiteFile::is_read(int32_t tensor) const {
    return std::any_of(operators.begin(), operators.end(),
                       [&](const LiteOperator &op) { return std::count(op.inputs.begin(), op.inputs.end(), tensor); });
}

} // namespace tb
