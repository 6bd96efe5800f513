// The operators of Arm NN 20.08, and the forms of them in which it gives TensorFlow Lite's numbers. Allow
// nothing here that test/backends/armnn-sweep has not matched.
#include "checks.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace tb {
namespace {

constexpr unsigned bit(LiteType type) {
    return 1u << static_cast<unsigned>(type);
}
constexpr unsigned f32 = bit(LiteType::float32), u8 = bit(LiteType::uint8), narrow = f32 | u8 | bit(LiteType::int8),
                   any = narrow | bit(LiteType::int16);

struct Form {
    // A letter for each input: x is data, w a constant, i a constant of integers, and r one with an integer for each
    // axis of the first input. Those after '?' may be left out, and '*' repeats the last.
    std::string_view inputs;
    uint8_t options_type; // TensorFlow Lite's code for the table that Arm NN reads without looking; 0 for none
    unsigned types;       // of the data
    size_t least_rank, most_rank;
    int activation_field = -1;
};

const std::map<std::string_view, Form> forms = {
    {"ADD", {"xx", 11, any, 0, 5, 0}},
    {"AVERAGE_POOL_2D", {"x", 5, any, 4, 4, 5}},
    {"BATCH_TO_SPACE_ND", {"xii", 0, any, 4, 4}},
    {"CONCATENATION", {"x*", 10, any, 1, 5}},
    {"CONV_2D", {"xw?w", 1, narrow, 4, 4, 3}},
    {"DEPTHWISE_CONV_2D", {"xw?w", 2, narrow, 4, 4, 4}},
    {"DEQUANTIZE", {"x", 0, any & ~f32, 1, 5}},
    {"DIV", {"xx", 29, f32, 0, 5, 0}},
    {"EXP", {"x", 0, narrow & ~u8, 1, 5}},
    {"FULLY_CONNECTED", {"xw?w", 8, narrow, 2, 5, 0}},
    {"HARD_SWISH", {"x", 0, narrow, 1, 5}},
    {"L2_NORMALIZATION", {"x", 0, narrow, 1, 4}},
    {"LEAKY_RELU", {"x", 75, any, 1, 5}},
    {"LOGISTIC", {"x", 0, any, 1, 5}},
    {"MAXIMUM", {"xx", 0, any, 0, 5}},
    {"MAX_POOL_2D", {"x", 5, any, 4, 4, 5}},
    {"MEAN", {"xi", 0, any, 1, 4}},
    {"MINIMUM", {"xx", 0, any, 0, 5}},
    {"MUL", {"xx", 21, any, 0, 5, 0}},
    {"NEG", {"x", 0, f32, 1, 5}},
    {"PACK", {"x*", 59, any, 1, 4}},
    {"PAD", {"xi", 0, any, 1, 4}},
    {"QUANTIZE", {"x", 0, any, 1, 5}},
    {"RELU", {"x", 0, any, 1, 5}},
    {"RELU6", {"x", 0, any, 1, 5}},
    {"RESHAPE", {"x?i", 0, any, 0, 5}},
    {"RESIZE_BILINEAR", {"xi", 15, narrow, 4, 4}},
    {"RESIZE_NEAREST_NEIGHBOR", {"xi", 74, any, 4, 4}},
    {"SLICE", {"xrr", 0, any, 1, 4}},
    {"SOFTMAX", {"x", 9, any, 1, 5}},
    {"SPACE_TO_BATCH_ND", {"xii", 0, any, 4, 4}},
    {"SPLIT", {"ix", 35, any, 1, 5}},
    {"SPLIT_V", {"xii", 79, any, 1, 5}},
    {"SQUEEZE", {"x", 30, any, 1, 4}},
    {"STRIDED_SLICE", {"xrrr", 32, any, 1, 4}},
    {"SUB", {"xx", 28, any, 0, 5, 0}},
    {"TANH", {"x", 0, any, 1, 5}},
    {"TRANSPOSE", {"xr", 0, any, 1, 5}},
    {"TRANSPOSE_CONV", {"iwx?w", 49, narrow, 4, 4}},
    {"UNPACK", {"x", 64, any, 2, 5}},
};

class Check {
  public:
    Check(const LiteFile &file, const LiteOperator &op) : file(file), op(op) {}

    void run() const {
        check_form(forms.at(op.name));
        check_activation(forms.at(op.name).activation_field);
        if (is({"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"})) check_weights();
        if (is({"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "AVERAGE_POOL_2D", "MAX_POOL_2D"}))
            require(option<int32_t>(1) > 0 && option<int32_t>(2) > 0); // the strides
        if (is({"TRANSPOSE_CONV"})) check_transposed_convolution();
        if (is({"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"})) check_resize();
        if (is({"STRIDED_SLICE"})) check_strided_slice();
        if (is({"BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"})) check_blocks();
        if (is({"CONV_2D"})) check_padding_before();
        // Arm NN aborts if it has to quantise a NaN.
        if (is({"DIV"}))
            lacks_if(!input(1).data.count && file.quantises_floats(), "by a variable, in a quantised model");
        check_axes();
        check_quantised_moves();
    }

  private:
    const LiteFile &file;
    const LiteOperator &op;

    bool is(std::initializer_list<std::string_view> names) const {
        return std::count(names.begin(), names.end(), op.name);
    }
    const LiteTensor &input(size_t at) const { return file.tensors[op.inputs[at]]; }
    const LiteTensor &output() const { return file.tensors[op.outputs[0]]; }
    template <class T> T option(int field) const { return op.options.scalar<T>(field); }

    void require(bool holds) const {
        if (!holds) refuse_damaged("its operator " + op.name + " is malformed");
    }
    void lacks_if(bool applies, const std::string &what) const {
        if (applies) refuse_lacking("the operator " + op.name + " " + what);
    }

    void check_form(const Form &form) const {
        require(!form.options_type || (op.options_type == form.options_type && op.options.exists()));
        require(op.outputs.size() == 1 || (is({"SPLIT", "SPLIT_V", "UNPACK"}) && !op.outputs.empty()));
        std::string letters(form.inputs.substr(0, form.inputs.find('*')));
        const size_t needed = std::min(letters.find('?'), letters.size());
        letters.erase(needed, 1);
        if (form.inputs.back() == '*' && op.inputs.size() > needed) letters.resize(op.inputs.size(), letters.back());
        require(op.inputs.size() >= needed && op.inputs.size() <= letters.size());
        for (size_t at = 0; at < op.inputs.size(); at++) {
            const char letter = letters[at];
            if (letter == 'x') {
                check_data(form, input(at));
                continue;
            }
            lacks_if(!input(at).data.count, "with weights or sizes that are not constant");
            if (letter != 'w') require(input(at).type == LiteType::int32);
            if (letter == 'r') require(file.integers(input(at)).size() == input(0).shape.size());
        }
    }

    void check_data(const Form &form, const LiteTensor &data) const {
        const size_t rank = data.shape.size();
        lacks_if(rank < form.least_rank || rank > form.most_rank, "on a rank of " + std::to_string(rank));
        lacks_if(!(form.types & bit(data.type)), data.type == LiteType::float32 ? "on float32"
                                                 : data.type == LiteType::int32 ? "on integers"
                                                                                : "on values of that quantised type");
        for (const int32_t result : op.outputs)
            lacks_if(file.tensors[result].type != data.type && !is({"QUANTIZE", "DEQUANTIZE"}), "on two types");
    }

    void check_activation(int field) const {
        enum { none = 0, relu = 1, relu6 = 3 };
        if (is({"CONCATENATION", "L2_NORMALIZATION"}))
            lacks_if(option<int8_t>(is({"CONCATENATION"})), "with an activation");
        const int activation = field < 0 ? 0 : option<int8_t>(field);
        lacks_if(activation != none && activation != relu && activation != relu6,
                 "with an activation other than RELU and RELU6");
    }

    // It pads with the level 0 and not the value 0, and packs along axis 0 as if all values were float32.
    void check_quantised_moves() const {
        if (!is({"PAD", "PACK"}) || output().type == LiteType::float32) return;
        lacks_if(is({"PAD"}) && output().zero_points[0] != 0, "on quantised values whose zero point is not 0");
        lacks_if(is({"PACK"}) && op.inputs.size() > 1 &&
                     option<int32_t>(pack_axis_field) % static_cast<int32_t>(output().shape.size()) == 0,
                 "on quantised values along axis 0");
    }

    void check_weights() const {
        const bool dense = is({"FULLY_CONNECTED"}), transposed = is({"TRANSPOSE_CONV"});
        const LiteTensor &data = input(transposed ? 2 : 0), &weights = input(1);
        require(weights.shape.size() == (dense ? 2 : 4) && !data.shape.empty() && !output().shape.empty());
        lacks_if(weights.type != data.type, "with quantised weights and float32 inputs (dynamic-range quantisation)");
        const int32_t channels = is({"DEPTHWISE_CONV_2D"}) ? weights.shape[3] : weights.shape[0];
        const size_t bias = transposed ? 3 : 2;
        require(output().shape.back() == channels);
        require(op.inputs.size() <= bias || input(bias).element_count() == channels);
        if (dense) {
            lacks_if(option<int8_t>(1), "with shuffled weights");
            lacks_if(weights.scales.size() > 1, "with a scale for each channel");
            lacks_if(output().shape.size() != 2, "with a result of a rank above 2");
            require(data.element_count() == int64_t(output().shape[0]) * weights.shape[1]);
        } else if (is({"DEPTHWISE_CONV_2D"})) {
            require(weights.shape[0] == 1 && channels % data.shape[3] == 0);
        } else {
            lacks_if(weights.shape[3] != data.shape[3], "in groups");
        }
    }

    // Arm NN folds a PAD into the convolution that follows it, and keeps only its rows and columns.
    void check_padding_before() const {
        for (const LiteOperator &before : file.operators) {
            if (before.name != "PAD" || before.outputs != std::vector{op.inputs[0]}) continue;
            const std::vector<int32_t> margins = file.integers(file.tensors[before.inputs[1]]);
            lacks_if(margins.at(0) || margins.at(1) || margins.at(6) || margins.at(7),
                     "after a PAD of the batch or the channels");
        }
    }

    void check_transposed_convolution() const {
        require(output().shape.size() == 4 && output().shape[0] == input(2).shape[0]);
        lacks_if(op.inputs.size() > 3 || option<int8_t>(3), "with a bias or an activation");
        for (const int axis : {1, 2}) {
            const int64_t stride = option<int32_t>(3 - axis), kernel = input(1).shape[axis];
            const auto padding = [&](int64_t size) {
                return std::max<int64_t>(((size - 1) / stride * stride + kernel - size) / 2, 0);
            };
            // For "same" padding it starts from the input's size, where TensorFlow Lite starts from the output's.
            lacks_if(option<int8_t>(0) == 0 && padding(input(2).shape[axis]) != padding(output().shape[axis]),
                     "with \"same\" padding on a size that its stride does not divide");
        }
    }

    void check_resize() const {
        require(output().shape.size() == 4 && input(1).element_count() == 2);
        if (is({"RESIZE_BILINEAR"})) return lacks_if(option<uint8_t>(3), "with half-pixel centres");
        const bool repeats = output().shape[1] % input(0).shape[1] == 0 && output().shape[2] % input(0).shape[2] == 0;
        lacks_if(option<uint8_t>(0), "with aligned corners");
        lacks_if(option<uint8_t>(1) && !repeats, "with half-pixel centres and a factor that is not whole");
    }

    // Arm NN does not check this operator's shape, so a free batch must pass through whole.
    void check_strided_slice() const {
        enum { begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask, offset };
        lacks_if(option<int32_t>(ellipsis_mask) || option<int32_t>(new_axis_mask) || option<uint8_t>(offset),
                 "with an ellipsis, a new axis or an offset");
        const std::vector<int32_t> begins = file.integers(input(1)), strides = file.integers(input(3));
        require(!std::count(strides.begin(), strides.end(), 0));
        for (size_t axis = 0; axis < strides.size(); axis++) {
            const auto masked = [&](int mask) { return option<int32_t>(mask) >> axis & 1; };
            const bool whole = (masked(begin_mask) || begins[axis] == 0) && masked(end_mask) && !masked(shrink_mask);
            lacks_if(input(0).signature[axis] < 0 && !(whole && strides[axis] == 1), "along a free batch");
        }
    }

    void check_blocks() const {
        const bool to_space = is({"BATCH_TO_SPACE_ND"});
        const std::vector<int32_t> block = file.integers(input(1)), margins = file.integers(input(2));
        const std::vector<int32_t> &space = (to_space ? output() : input(0)).shape,
                                   &batch = (to_space ? input(0) : output()).shape;
        require(block.size() == 2 && margins.size() == 4 && output().shape.size() == 4);
        require(*std::min_element(margins.begin(), margins.end()) >= 0);
        for (const int i : {0, 1})
            require(int64_t(batch[i + 1]) * block[i] == int64_t(space[i + 1]) + margins[2 * i] + margins[2 * i + 1]);
        lacks_if(batch[0] % space[0] || batch[0] / space[0] != int64_t(block[0]) * block[1], "with a free batch");
    }

    void require_axes(const std::vector<int32_t> &axes, const LiteTensor &tensor) const {
        const auto rank = static_cast<int32_t>(tensor.shape.size());
        for (const int32_t axis : axes) require(axis >= -rank && axis < rank);
    }

    void check_axes() const {
        if (is({"MEAN", "TRANSPOSE"})) require_axes(file.integers(input(1)), input(0));
        if (is({"MEAN"})) {
            std::set<size_t> seen;
            const size_t rank = input(0).shape.size();
            for (const int32_t axis : file.integers(input(1)))
                lacks_if(!seen.insert((rank + axis) % rank).second, "with an axis that is named twice");
        }
        if (is({"SPLIT"})) require_axes(file.integers(input(0)), input(1));
        if (is({"SPLIT_V"})) {
            require_axes(file.integers(input(2)), input(0));
            for (const int32_t size : file.integers(input(1))) require(size >= -1 && size <= input(0).element_count());
        }
        if (is({"CONCATENATION"})) require_axes({option<int32_t>(0)}, output());
        if (is({"PACK", "UNPACK"}))
            require_axes({option<int32_t>(pack_axis_field)}, is({"PACK"}) ? output() : input(0));
        if (is({"PAD"})) require(file.integers(input(1)).size() == 2 * input(0).shape.size());
        if (is({"SPLIT", "SPLIT_V", "UNPACK"})) require(option<int32_t>(0) == static_cast<int64_t>(op.outputs.size()));
    }
};

} // namespace

void refuse_missing_operators(const LiteFile &file) {
    std::set<std::string> missing;
    for (const LiteOperator &op : file.operators)
        if (!forms.count(op.name)) missing.insert(op.name);
    std::string names;
    for (const std::string &name : missing) names += (names.empty() ? "" : ", ") + name;
    if (!missing.empty()) refuse_lacking((missing.size() > 1 ? "the operators " : "the operator ") + names);
}

void check_extents(const LiteFile &file, int64_t batch) {
    const std::set<std::string_view> broadcasting = {"ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM"};
    for (const LiteOperator &op : file.operators) {
        // Arm NN does not check these, and would write past the result. A free extent that is not the batch gets here.
        if (op.name == "RESHAPE" || op.name == "SQUEEZE") {
            const auto count = [&](int32_t index) { return file.count_for(file.tensors[index], batch); };
            if (count(op.inputs[0]) != count(op.outputs[0]))
                throw std::runtime_error("the operator " + op.name + " mixes a free batch with other axes");
        }
        if (!broadcasting.count(op.name)) continue;
        const auto left = file.shape_for(file.tensors[op.inputs[0]], batch),
                   right = file.shape_for(file.tensors[op.inputs[1]], batch);
        for (auto l = left.rbegin(), r = right.rbegin(); l != left.rend() && r != right.rend(); ++l, ++r)
            if (*l != *r && *l != 1 && *r != 1)
                throw std::runtime_error("for a batch of " + std::to_string(batch) + ", the operator " + op.name +
                                         " gets the extents " + std::to_string(*l) + " and " + std::to_string(*r));
    }
}

void check_operator(const LiteFile &file, const LiteOperator &op) {
    Check(file, op).run();
}

} // namespace tb
