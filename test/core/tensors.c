/* Owned tensors, and DLPack through its own installed header. */
#include "harness.h"

#include <dlpack/dlpack.h>

enum { ROWS = 16, COUNT = ROWS * WIDTH };

static tb_array view_of(tb_tensor tensor) {
    tb_array view;
    OK(tb_tensor_view(tensor, false, &view));
    return view;
}

void test_owned_outputs(void) {
    tb_model doubler = load("doubler", false, false), tripler = load("tripler", false, true);
    tb_model reshaper = load("reshaper", false, false);
    float *x = counting(COUNT);
    tb_tensor twice = {0}, six_times = {0}, reshaped = {0};
    OK(predict_owned(doubler, rows_of(x, ROWS), &twice));
    const tb_tensor replaced = twice;
    OK(predict_owned(doubler, rows_of(x, ROWS), &twice));
    REFUSED(tb_tensor_view(replaced, false, &(tb_array){0}), TB_ERROR_HANDLE, "another copy");
    CHECK(predict_owned(doubler, rows_of(x, -1), &twice) != TB_OK && stats_of(doubler).bytes_copied_out == 0);
    OK(tb_model_close(&doubler));
    OK(tb_model_predict(tripler, &(tb_argument){.tensor = &twice}, 1, &(tb_argument){.tensor = &six_times}, 1));
    CHECK(is_multiple_of_counting(view_of(six_times).data, COUNT, 6) && stats_of(tripler).bytes_borrowed == 4 * COUNT);

    OK(predict_owned(reshaper, rows_of(x, ROWS), &reshaped));
    tb_free(memset(x, 0, 4 * COUNT));
    CHECK(view_of(reshaped).rank == 3 && is_multiple_of_counting(view_of(reshaped).data, COUNT, 1));

    tb_tensor copy = twice;
    OK(tb_tensor_release(&twice));
    REFUSED(tb_model_predict(tripler, &(tb_argument){.tensor = &copy}, 1, &(tb_argument){.tensor = &twice}, 1),
            TB_ERROR_HANDLE, "input 'x' cannot be read");
    REFUSED(tb_tensor_release(&twice), TB_ERROR_HANDLE, "empty");
    REFUSED(tb_tensor_release(&copy), TB_ERROR_HANDLE, "another copy");
    CHECK(tb_tensor_release(&(tb_tensor){tripler.id}) == TB_ERROR_HANDLE);
    OK(tb_tensor_release(&six_times));
    OK(tb_tensor_release(&reshaped));
    OK(tb_model_close(&tripler));
    OK(tb_model_close(&reshaper));
}

static void check_exported(const DLTensor *tensor, const void *data) {
    CHECK(tensor->data == data && tensor->byte_offset == 0 && tensor->device.device_type == kDLCPU);
    CHECK(tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32 && tensor->dtype.lanes == 1);
    CHECK(tensor->ndim == 2 && tensor->shape[0] == ROWS && tensor->strides[0] == WIDTH && tensor->strides[1] == 1);
    CHECK(is_multiple_of_counting(data, COUNT, 2));
}

void test_dlpack_export(void) {
    tb_model model = load("doubler", false, false);
    float *x = counting(COUNT);
    tb_tensor first = {0}, second = {0};
    OK(predict_owned(model, rows_of(x, ROWS), &first));
    OK(predict_owned(model, rows_of(x, ROWS), &second));
    const void *data[] = {view_of(first).data, view_of(second).data};
    DLManagedTensorVersioned *versioned;
    DLManagedTensor *legacy;
    OK(tb_tensor_to_dlpack(&first, &versioned));
    OK(tb_tensor_to_legacy_dlpack(&second, &legacy));
    CHECK(tb_tensor_release(&first) == TB_ERROR_HANDLE && tb_tensor_to_dlpack(&second, &versioned) == TB_ERROR_HANDLE);
    OK(tb_model_close(&model));
    CHECK(versioned->version.major == DLPACK_MAJOR_VERSION && versioned->flags == 0);
    check_exported(&versioned->dl_tensor, data[0]);
    check_exported(&legacy->dl_tensor, data[1]);
    versioned->deleter(versioned);
    legacy->deleter(legacy);
    tb_free(x);
}

static void count_versioned(DLManagedTensorVersioned *self) {
    ++*(int *)self->manager_ctx;
}
static void count_legacy(DLManagedTensor *self) {
    ++*(int *)self->manager_ctx;
}

void test_dlpack_import(void) {
    tb_model model = load("doubler", false, false);
    float columns[] = {0, 1, 5, 2, 6, 3, 7, 4, 8}, y[2 * WIDTH];
    const DLTensor view = {columns, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){2, WIDTH}, (int64_t[]){1, 2}, 4};
    int deleted = 0;
    DLManagedTensorVersioned foreign = {{1, 3}, &deleted, count_versioned, DLPACK_FLAG_BITMASK_READ_ONLY, view};
    tb_tensor tensor = {0};
    DLManagedTensorVersioned bad = foreign, *passed_on;
    bad.dl_tensor.device.device_type = kDLCUDA;
    REFUSED(tb_tensor_from_dlpack(&bad, &tensor), TB_ERROR_ARGUMENT, "not the CPU");
    bad = foreign;
    bad.dl_tensor.dtype.bits = 16;
    REFUSED(tb_tensor_from_dlpack(&bad, &tensor), TB_ERROR_ARGUMENT, "unsupported type");
    bad.version.major = 2;
    REFUSED(tb_tensor_from_dlpack(&bad, &tensor), TB_ERROR_ARGUMENT, "version 2");

    OK(tb_tensor_from_dlpack(&foreign, &tensor));
    REFUSED(tb_tensor_view(tensor, true, &(tb_array){0}), TB_ERROR_ARGUMENT, "read-only");
    REFUSED(tb_tensor_to_legacy_dlpack(&tensor, &(DLManagedTensor *){0}), TB_ERROR_ARGUMENT, "read-only");
    OK(tb_model_predict(model, &(tb_argument){.tensor = &tensor}, 1, &(tb_argument){.array = rows_of(y, 2)}, 1));
    CHECK(is_multiple_of_counting(y, 2 * WIDTH, 2));
    OK(tb_tensor_to_dlpack(&tensor, &passed_on));
    CHECK(passed_on->flags == DLPACK_FLAG_BITMASK_READ_ONLY && deleted == 0);
    passed_on->deleter(passed_on);
    CHECK(deleted == 1);

    DLManagedTensor legacy = {view, &deleted, count_legacy};
    OK(tb_tensor_from_legacy_dlpack(&legacy, &tensor));
    tb_tensor copy = tensor;
    OK(tb_tensor_release(&tensor));
    CHECK(tb_tensor_release(&copy) == TB_ERROR_HANDLE && deleted == 2);
    OK(tb_model_close(&model));
}
