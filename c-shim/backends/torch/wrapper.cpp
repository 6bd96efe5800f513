#include "wrapper.hpp"

#include "../guarded.hpp"

#include <cinttypes>
#include <sstream>

namespace tb {
namespace {

using Lines = std::vector<std::string>;

Lines lines_of(const std::string &source) {
    Lines lines;
    std::string line;
    for (std::istringstream stream(source); std::getline(stream >> std::ws, line);)
        if (!line.starts_with("//")) lines.push_back(line);
    return lines;
}

bool mentions(const std::string &line, const std::string &text) {
    return line.find(text) != std::string::npos;
}

// Whether the whole line has this form for sscanf.
template <class... Fields> bool scan(const std::string &line, const std::string &form, Fields *...fields) {
    int end = 0;
    std::sscanf(line.c_str(), (form + "%n").c_str(), fields..., &end);
    return static_cast<size_t>(end) == line.size();
}

// A kernel gets what it writes as a pointer that is not const, and an operator gets it first.
bool writes(const std::string &line, const std::string &name) {
    for (size_t at = 0; (at = line.find("*)(" + name + ".data_ptr()", at)) != std::string::npos; at++)
        if (line.compare(line.rfind('(', at), 7, "(const ") != 0) return true;
    const size_t call = std::min(line.find("_out("), line.find("_("));
    if (call != std::string::npos && mentions(line.substr(call, line.find(',', call) - call) + ",", "(" + name + ","))
        return true;
    const bool renames = line.starts_with("auto ") && !line.starts_with("auto " + name);
    return renames &&
           (mentions(line, "(" + name + ")") || mentions(line, "(" + name + ",") || mentions(line, " " + name + ";"));
}

bool is_written(const Lines &lines, const std::string &name) {
    return std::any_of(lines.begin(), lines.end(), [&](const std::string &line) { return writes(line, name); });
}

bool is_dense(const std::vector<Extent> &extents, const std::vector<std::pair<unsigned, int64_t>> &strides) {
    return std::all_of(strides.begin(), strides.end(), [&](const auto &stride) {
        int64_t dense = 1;
        for (size_t axis = stride.first + 1; axis < extents.size(); axis++)
            if (extents[axis].least != extents[axis].most || __builtin_mul_overflow(dense, extents[axis].most, &dense))
                return false;
        return stride.second == dense || (stride.first < extents.size() && extents[stride.first].most <= 1);
    });
}

WrapperInput read_input(const Lines &lines, const std::string &name) {
    WrapperInput input;
    std::vector<std::pair<unsigned, int64_t>> strides;
    unsigned axis = 0;
    int64_t number = 0;
    const auto extent = [&]() -> Extent & {
        if (axis >= TB_MAX_RANK) throw Failure(TB_ERROR_SIGNATURE, "an input's rank is too high. Join some axes.");
        if (axis >= input.extents.size()) input.extents.resize(axis + 1);
        return input.extents[axis];
    };
    const std::string size = name + "_size[%9u]", integer = "%19" SCNd64;
    for (const std::string &line : lines) {
        if (!mentions(line, name)) continue;
        for (int32_t dtype = 1; tb_dtype_size(dtype); dtype++)
            if (line == "int32_t " + name + "_expected_dtype = aoti_torch_dtype_" + tb_dtype_name(dtype) + "();")
                input.dtype = dtype;
        if (scan(line, "if (" + integer + " != " + size + ") {", &number, &axis)) extent() = {number, number};
        if (scan(line, "if (" + size + " < " + integer + ") {", &axis, &number)) extent().least = number;
        if (scan(line, "if (" + size + " > " + integer + ") {", &axis, &number)) extent().most = number;
        if (scan(line, "int64_t %*s = " + size + ";", &axis)) extent().is_read = true;
        if (scan(line, "if (" + integer + " != " + name + "_stride[%9u]) {", &number, &axis)) {
            extent();
            strides.emplace_back(axis, number);
        }
    }
    input.is_dense = is_dense(input.extents, strides);
    input.is_written = is_written(lines, name);
    return input;
}

} // namespace

Wrapper read_wrapper(const std::string &source) {
    const Lines lines = lines_of(source);
    Wrapper wrapper;
    wrapper.traits.needs_dense_inputs = true;
    char name[256];
    for (const std::string &line : lines) {
        if (scan(line, "inputs_info_[%*u].name = \"%255[A-Za-z0-9_]\";", name))
            wrapper.inputs.push_back(read_input(lines, name));
        if (scan(line, "[[maybe_unused]] auto& %255s = constants_->at(%*u);", name))
            wrapper.traits.has_state |= is_written(lines, name);
        wrapper.traits.shapes_follow_data |= line.starts_with("auto u0") || line.starts_with("int64_t u0");
        for (const char *draw : {"rand", "bernoulli", "normal_", "uniform", "exponential", "multinomial", "poisson"})
            wrapper.traits.draws_numbers |= mentions(line, std::string("aoti_torch_cpu_") + draw);
    }
    return wrapper;
}

} // namespace tb
