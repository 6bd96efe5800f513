/* TensorFlow's C API. It is opened at run time and not linked, because TensorFlow reads its settings as it loads. */
#ifndef TB_TF_LIBRARY_H
#define TB_TF_LIBRARY_H

#include "tensorbridge_backend.h"

#include <tensorflow/c/c_api.h>
#include <tensorflow/c/c_api_experimental.h>

// clang-format off
#define TB_TF_FUNCTIONS(X) \
    X(Version) X(NewStatus) X(DeleteStatus) X(GetCode) X(Message) X(OpIsStateful) \
    X(NewGraph) X(DeleteGraph) X(GraphImportGraphDef) X(NewImportGraphDefOptions) X(DeleteImportGraphDefOptions) \
    X(GraphOperationByName) X(OperationNumOutputs) X(OperationOutputType) X(GraphGetTensorNumDims) \
    X(GraphGetTensorShape) X(NewSessionOptions) X(DeleteSessionOptions) X(SetConfig) X(NewSession) \
    X(LoadSessionFromSavedModel) X(SessionRun) X(CloseSession) X(DeleteSession) \
    X(NewTensor) X(AllocateTensor) X(DeleteTensor) X(TensorData) X(TensorType) X(NumDims) X(Dim) X(TensorMaybeMove) \
    X(NewOperation) X(AddInput) X(SetAttrType) X(SetAttrTypeList) X(SetAttrTensor) X(FinishOperation) \
    X(OperationGetAttrType) X(LoadLibrary) X(DeleteLibraryHandle)
// clang-format on

typedef struct tb_tf_api {
#define TB_TF_MEMBER(name) __typeof__(TF_##name) *name;
    TB_TF_FUNCTIONS(TB_TF_MEMBER)
#undef TB_TF_MEMBER
    size_t alignment; /* below which TF_NewTensor copies */
} tb_tf_api;

/* Filled in by tb_tf_open_library. */
extern tb_tf_api tf;

typedef enum tb_tf_workload { TB_TF_DENSE, TB_TF_CONVOLUTIONAL } tb_tf_workload;

/* The first call's workload decides settings that hold for the whole process. */
tb_status tb_tf_open_library(tb_tf_workload workload, tb_error *error);
/* Registers the options' custom operators, for the whole process and for good. */
tb_status tb_tf_add_operators(const tb_options *options, TF_Status *status, tb_error *error);

#endif
