/* Fuzzes the TensorFlow back end's own reader of graphs. */
#include "harness.h"

#include "../backends/tensorflow/outline.h"

typedef tb_status reader(tb_bytes, const tb_options *, tb_tf_outline *, tb_error *);

static tb_status read_copy(reader *read, const char *content, size_t size, int changes) {
    static tb_tf_outline outline;
    char *copy = memcpy(malloc(size), content, size); /* of the exact size, so that the sanitizer sees any overrun */
    for (int i = 0; i < changes; i++) copy[random_below((int64_t)size)] = (char)random_below(256);
    tb_error error = {""};
    memset(&outline, 0, sizeof outline);
    const tb_status status = read((tb_bytes){copy, size}, &(tb_options)TB_DEFAULT_OPTIONS, &outline, &error);
    CHECK(status == TB_OK || strlen(error.message) > 20);
    tb_tf_outline_free(&outline);
    free(copy);
    return status;
}

static void fuzz(const char *name, reader *read) {
    static char content[1 << 20];
    FILE *file = fopen(model_path(name), "rb");
    CHECK(file);
    const size_t size = fread(content, 1, sizeof content, file);
    fclose(file);
    OK(read_copy(read, content, size, 0));
    int refused = 0;
    for (int trial = 0; trial < 2000; trial++)
        refused +=
            read_copy(read, content, trial % 10 ? size : 1 + (size_t)random_below((int64_t)size), trial % 20) != 0;
    CHECK(refused > 100 && refused < 2000);
}

void test_damaged_graphs(void) {
    fuzz("remembers/saved_model.pb", tb_tf_outline_saved_model);
    fuzz("tf1/saved_model.pb", tb_tf_outline_saved_model);
    fuzz("frozen/graph.pb", tb_tf_outline_frozen_graph);
}
