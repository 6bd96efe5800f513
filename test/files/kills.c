/* kills PLAN: kills processes that record and save, at all moments, in the working folder. Prints each fault. */
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tensorbridge.h>
#include <time.h>
#include <unistd.h>

enum { KILLS = 60 };

static tb_model net;

static tb_status predict(void) {
    float x[] = {4, 5, 6}, y[3];
    const int64_t shape[] = {1, 3};
    const tb_argument input = {.array = tb_dense_array(x, TB_FLOAT32, 2, shape)};
    const tb_argument output = {.array = tb_dense_array(y, TB_FLOAT32, 2, shape)};
    return tb_model_predict(net, &input, 1, &output, 1);
}

static tb_status save(void) {
    return tb_model_save(net, "saved.tbm");
}

static void kill_during(const char *plan, const char *folder, tb_status (*step)(void), long microseconds) {
    int started[2];
    if (pipe(started)) exit(1);
    const pid_t child = fork();
    if (child < 0) exit(1);
    if (child == 0) {
        if (tb_model_load(plan, NULL, &net) || tb_model_record(net, folder, 1, TB_ANY) || step())
            puts(tb_error_message());
        fflush(stdout);
        close(started[1]);
        while (step() == TB_OK) continue;
        _exit(1);
    }
    close(started[1]);
    if (read(started[0], &(char){0}, 1) != 0) exit(1);
    close(started[0]);
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void expect_too_large(tb_status status) {
    if (status != TB_ERROR_FILE || !strstr(tb_error_message(), "too large")) printf("under a limit: %d\n", status);
}

int main(int count, char **words) {
    if (count != 2) return 2;
    for (int round = 0; round < KILLS; round++) {
        char folder[32];
        snprintf(folder, sizeof folder, "seen/%d", round);
        kill_during(words[1], folder, predict, 7 * round);
        kill_during(words[1], NULL, save, 7 * round);
    }
    if (tb_model_load("saved.tbm", NULL, &net) || save() || tb_model_record(net, "limited", 1, TB_ANY))
        puts(tb_error_message());
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, 300});
    expect_too_large(save());
    tb_status status;
    while ((status = predict()) == TB_OK) continue;
    expect_too_large(status);
    return 0;
}
