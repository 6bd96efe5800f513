/* Fails if a load changes or frees the environment's list. Prints a setting that it adds, and one of the user's. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorbridge.h>
#include <unistd.h>

int main(int count, char **arguments) {
    /* From here on the list is glibc's, which setenv would reallocate. */
    unsetenv("TF_OVERRIDE_GLOBAL_THREADPOOL");
    setenv("TF_CPP_MIN_LOG_LEVEL", "2", 1);
    setenv("A_NEW_VARIABLE", "", 1);
    char **list = environ;
    size_t size = sizeof *list;
    for (char **entry = list; *entry; entry++) size += sizeof *list;
    void *before = memcpy(malloc(size), list, size);
    tb_model model = {0};
    if (tb_model_load(arguments[count - 1], NULL, &model) || memcmp(before, list, size) != 0) return 1;
    printf("%s %s\n", getenv("TF_OVERRIDE_GLOBAL_THREADPOOL"), getenv("TF_CPP_MIN_LOG_LEVEL"));
    return 0;
}
