/* One call: lends the inputs to TensorFlow, and hands its results to the core. */
#include "model.h"

#include <stdlib.h>
#include <string.h>

typedef struct tf_worker {
    TF_Status *status;
    TF_Tensor *tensors[]; /* the inputs, then the fetches */
} tf_worker;

static tf_worker *create_worker(const tb_tf_model *model) {
    tf_worker *worker =
        calloc(1, sizeof *worker + (model->inputs.count + (size_t)model->fetch_count) * sizeof *worker->tensors);
    if (worker) worker->status = tf.NewStatus();
    return worker;
}

void tb_tf_free_worker(void *model, void *worker) {
    (void)model;
    tf.DeleteStatus(((tf_worker *)worker)->status);
    free(worker);
}

static void leave_to_caller(void *data, size_t bytes, void *context) {
    (void)data;
    (void)bytes;
    (void)context;
}

static TF_Tensor *wrap(tb_backend_input *input, bool must_copy) {
    const tb_array *array = &input->array;
    const TF_DataType type = tb_tf_type_of(array->dtype);
    const size_t bytes = (size_t)tb_byte_count(array);
    TF_Tensor *tensor = must_copy
                            ? tf.AllocateTensor(type, array->shape, array->rank, bytes)
                            : tf.NewTensor(type, array->shape, array->rank, array->data, bytes, leave_to_caller, NULL);
    if (!tensor || !bytes) return tensor;
    void *data = tf.TensorData(tensor);
    if (!data) {
        tf.DeleteTensor(tensor);
        return NULL;
    }
    if (must_copy) memcpy(data, array->data, bytes);
    input->copied = data != array->data; /* TF_NewTensor can copy without a word */
    return tensor;
}

static void delete_tensor(void *tensor) {
    tf.DeleteTensor(tensor);
}

static bool take_result(TF_Tensor *tensor, tb_backend_output *output) {
    output->release = delete_tensor;
    output->owner = tensor;
    /* A constant or a variable comes back as the model's own buffer. */
    output->shared = output->use == TB_RESULT_OWNED && !tf.TensorMaybeMove(tensor);
    tb_array *array = &output->array;
    const int rank = tf.NumDims(tensor);
    if (rank > TB_MAX_RANK) return false;
    array->data = tf.TensorData(tensor);
    array->dtype = (int32_t)tb_tf_dtype_of(tf.TensorType(tensor));
    array->rank = rank;
    for (int axis = 0; axis < rank; axis++) array->shape[axis] = tf.Dim(tensor, axis);
    tb_set_dense_strides(array);
    return true;
}

static tb_status run_session(const tb_tf_model *model, tf_worker *worker, tb_backend_call *call, tb_error *error) {
    TF_Tensor **fetched = worker->tensors + model->inputs.count;
    if (model->fetch_count) {
        tf.SessionRun(model->session, NULL, model->inputs.ports, worker->tensors, (int)model->inputs.count,
                      model->fetches, fetched, model->fetch_count, NULL, 0, NULL, worker->status);
        if (tf.GetCode(worker->status) != TF_OK) {
            for (int i = 0; i < model->fetch_count; i++) tf.DeleteTensor(fetched[i]);
            return tb_tf_explain_run(worker->status, error);
        }
    }
    bool fit = true;
    for (size_t i = 0; i < model->selected_count; i++) {
        const int source = model->sources[i];
        if (source < 0)
            call->outputs[i].array = call->inputs[-1 - source].array;
        else
            fit &= take_result(fetched[source], &call->outputs[i]);
    }
    return fit ? TB_OK : tb_fail(error, TB_ERROR_RUN, "the model gave a result of a rank above %d", TB_MAX_RANK);
}

tb_status tb_tf_run(void *instance, tb_backend_call *call, tb_error *error) {
    const tb_tf_model *model = instance;
    if (!call->worker && !(call->worker = create_worker(model))) return tb_out_of_memory(error);
    tf_worker *worker = call->worker;
    bool wrapped = true;
    for (size_t i = 0; i < model->inputs.count; i++)
        wrapped &= (worker->tensors[i] = wrap(&call->inputs[i], model->inputs.tensors[i].copy_reason)) != NULL;
    const tb_status status = wrapped ? run_session(model, worker, call, error) : tb_out_of_memory(error);
    for (size_t i = 0; i < model->inputs.count; i++) tf.DeleteTensor(worker->tensors[i]);
    return status;
}
