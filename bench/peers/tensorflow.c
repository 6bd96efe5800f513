/* The plain recipe: default options, TF_NewTensor on the caller's array, and the result copied out. */
#include "peer.h"

#include <string.h>
#include <tensorflow/c/c_api.h>

static TF_Status *status;
static TF_Session *session;
static TF_Output feed, fetch;
static const peer_array *input, *output;

static void check(void) {
    if (TF_GetCode(status) != TF_OK) peer_stop(TF_Message(status));
}

void peer_load(const char *path) {
    const char *tag = "serve";
    TF_Graph *graph = TF_NewGraph();
    status = TF_NewStatus();
    session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, path, &tag, 1, graph, NULL, status);
    check();
    feed.oper = TF_GraphOperationByName(graph, "serving_default_x");
    fetch.oper = TF_GraphOperationByName(graph, "StatefulPartitionedCall");
    if (!feed.oper || !fetch.oper) peer_stop("the model does not have the usual operation names");
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *result) {
    if (input_count != 1) peer_stop("this peer takes one input");
    input = inputs;
    output = result;
}

static void keep(void *data, size_t bytes, void *context) {
    (void)data, (void)bytes, (void)context;
}

void peer_predict(void) {
    const TF_DataType type = input->type == PEER_FLOAT64 ? TF_DOUBLE : TF_FLOAT;
    TF_Tensor *x = TF_NewTensor(type, input->shape, input->rank, input->data, input->bytes, keep, NULL), *y;
    TF_SessionRun(session, NULL, &feed, &x, 1, &fetch, &y, 1, NULL, 0, NULL, status);
    check();
    memcpy(output->data, TF_TensorData(y), output->bytes);
    TF_DeleteTensor(x);
    TF_DeleteTensor(y);
}
