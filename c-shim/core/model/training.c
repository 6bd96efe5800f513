/* The optimiser, the gradient and the saving of a trainable plan. The back end does the arithmetic. */
#include "growing.h"
#include "model/change.h"
#include "model/entries.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static tb_status begin(tb_model handle, const char *asked, tb_change *change) {
    TB_TRY(tb_begin_change(handle, change));
    const tb_status status = tb_require_entry(change->model, TB_BACKWARD, asked);
    return status ? tb_end_change(change, status) : TB_OK;
}

/* Checks the numbers, and gives the absent ones PyTorch's defaults. */
static tb_status complete(tb_optimizer *optimizer) {
    static const char *const names[] = {"sgd", "adam", "adamw"};
    enum { SGD, ADAM, ADAMW, UNKNOWN };
    int kind = SGD;
    while (kind < UNKNOWN && !(optimizer->name && strcasecmp(optimizer->name, names[kind]) == 0)) kind++;
    if (kind == UNKNOWN)
        return TB_FAIL(TB_ERROR_ARGUMENT, "there is no optimizer '%.100s'. Use 'adam', 'adamw' or 'sgd'.",
                       optimizer->name ? optimizer->name : "");
    optimizer->name = names[kind];
    const struct {
        const char *name;
        double *value, usual, above;
        bool applies;
    } numbers[] = {
        {"rate", &optimizer->rate, 1e-3, INFINITY, true},
        {"weight_decay", &optimizer->weight_decay, kind == ADAMW ? 1e-2 : 0, INFINITY, true},
        {"momentum", &optimizer->momentum, 0, INFINITY, kind == SGD},
        {"beta1", &optimizer->beta1, 0.9, 1, kind != SGD},
        {"beta2", &optimizer->beta2, 0.999, 1, kind != SGD},
        {"epsilon", &optimizer->epsilon, 1e-8, INFINITY, kind != SGD},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        double *value = numbers[i].value;
        if (*value == TB_ANY)
            *value = numbers[i].usual;
        else if (!numbers[i].applies)
            return TB_FAIL(TB_ERROR_ARGUMENT, "the optimizer '%s' has no %s. Leave it out.", optimizer->name,
                           numbers[i].name);
        else if (!(*value >= 0 && *value < numbers[i].above))
            return TB_FAIL(TB_ERROR_ARGUMENT, "%s must be 0 or more, and %s.", numbers[i].name,
                           numbers[i].above == 1 ? "below 1" : "finite");
    }
    return TB_OK;
}

tb_status tb_model_set_optimizer(tb_model handle, const tb_optimizer *given) {
    if (!given) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_set_optimizer was given a null pointer");
    tb_optimizer optimizer = TB_DEFAULT_OPTIMIZER;
    TB_TRY(tb_read_growing(given, TB_FIRST_OPTIMIZER_SIZE, &optimizer, sizeof optimizer, "TB_DEFAULT_OPTIMIZER"));
    tb_change change;
    TB_TRY(begin(handle, "set_optimizer", &change));
    tb_status status = complete(&optimizer);
    if (!status)
        status = change.model->backend->training->set_optimizer(change.model->instance, &optimizer, tb_last_error());
    return tb_end_change(&change, status);
}

tb_status tb_model_gradient(tb_model handle, tb_array *gradient) {
    if (!gradient) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_gradient was given a null pointer");
    tb_change change;
    TB_TRY(begin(handle, "gradient", &change));
    return tb_end_change(&change,
                         change.model->backend->training->gradient(change.model->instance, gradient, tb_last_error()));
}

tb_status tb_model_update(tb_model handle) {
    tb_change change;
    TB_TRY(begin(handle, "update", &change));
    return tb_end_change(&change, change.model->backend->training->update(change.model->instance, tb_last_error()));
}

static tb_status refuse_path(const char *path, int cause) {
    char text[128];
    return TB_FAIL(
        TB_ERROR_FILE,
        "cannot save to '%.800s' (%s), and nothing there has changed. Check the folder, and the room on its disk.",
        path, strerror_r(cause, text, sizeof text));
}

/* Beside the file, so that renaming it is one step. Ranks on other hosts may have our process's number. */
static int create_beside(const char *path, char *temporary) {
    for (int attempt = 0;; attempt++) {
        if (snprintf(temporary, PATH_MAX, "%s.%ld-%d.partial", path, (long)getpid(), attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        const int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
}

static tb_status save(const tb_loaded *model, const char *path) {
    char real[PATH_MAX], temporary[PATH_MAX];
    const char *target = realpath(path, real) ? real : path; /* a link stays a link */
    struct stat old;
    const bool exists = stat(target, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return TB_FAIL(TB_ERROR_FILE,
                       "cannot save to '%.800s', which is not a plain file. Give the name of a .tbm file.", path);
    const int descriptor = create_beside(target, temporary);
    if (descriptor < 0) return refuse_path(path, errno);
    if (exists) fchmod(descriptor, old.st_mode & 0777);
    FILE *file = fdopen(descriptor, "wb");
    tb_status status =
        file ? model->backend->training->save(model->instance, file, tb_last_error()) : TB_OUT_OF_MEMORY();
    if (file && (fflush(file) != 0 || ferror(file) || fsync(descriptor) != 0)) status = refuse_path(path, errno);
    if ((file ? fclose(file) : close(descriptor)) != 0 && !status) status = refuse_path(path, errno);
    if (!status && rename(temporary, target) != 0) status = refuse_path(path, errno);
    if (status) unlink(temporary);
    return status;
}

tb_status tb_model_save(tb_model handle, const char *path) {
    if (!path || !*path) return TB_FAIL(TB_ERROR_ARGUMENT, "save was given no path. Give the name of a .tbm file.");
    tb_change change;
    TB_TRY(begin(handle, "save", &change));
    return tb_end_change(&change, save(change.model, path));
}
