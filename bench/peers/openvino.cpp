// OpenVINO at its best: compiled anew for each fixed shape, with one thread, on arrays that are bound once. It is held
// to float32, since it would otherwise choose bfloat16 where the processor has that.
#include "peer.h"

#include <openvino/runtime/core.hpp>

namespace {
std::unique_ptr<ov::Core> core;
std::shared_ptr<ov::Model> model;
ov::InferRequest request;

ov::Tensor wrap(const peer_array &array) {
    const ov::element::Type types[] = {ov::element::f32, ov::element::f64, ov::element::i64};
    return {types[array.type], ov::Shape(array.shape, array.shape + array.rank), array.data};
}
} // namespace

void peer_load(const char *path) {
    core = std::make_unique<ov::Core>();
    model = core->read_model(path);
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *output) {
    std::map<std::string, ov::PartialShape> shapes;
    for (int i = 0; i < input_count; i++) shapes[inputs[i].name] = wrap(inputs[i]).get_shape();
    model->reshape(shapes);
    request = core->compile_model(model, "CPU", ov::inference_num_threads(1), ov::num_streams(1),
                                  ov::hint::inference_precision(ov::element::f32), ov::hint::enable_cpu_pinning(false))
                  .create_infer_request();
    for (int i = 0; i < input_count; i++) request.set_tensor(inputs[i].name, wrap(inputs[i]));
    request.set_tensor(output->name, wrap(*output));
}

void peer_predict() {
    request.infer();
}
