/* What the back end needs of a kind of device. */
#ifndef TBD_DRIVER_H
#define TBD_DRIVER_H

#include "tensorbridge_backend.h"

/* The threads of every group; the kernels are written for this number. */
#define TBD_GROUP 256

/* A cl_mem, or a CUDA address. */
typedef uint64_t tbd_buffer;

typedef struct tbd_facts {
    char name[256];
    int64_t memory_bytes, largest_buffer;
    int64_t units; /* of computation, each of which runs whole groups */
    bool has_float64;
    char compiler[32]; /* the version of the kernels' compiler; empty if that is part of the driver */
} tbd_facts;

typedef enum tbd_residence {
    TBD_ON_HOST,
    TBD_MANAGED, /* both the host and the device may use it */
    TBD_ON_DEVICE,
    TBD_IN_OTHER_CONTEXT, /* on the device, where only a copy can reach it */
    TBD_ON_OTHER_DEVICE
} tbd_residence;

/* A session is one model's use of a device: a queue of work, in order, and one program. One thread uses it at a time,
 * and only between `enter` and `leave`, except for `residence_of`. */
typedef struct tbd_driver {
    const char *name;
    /* Opens the driver's library, and counts its devices or says why there is none. Comes once, before all else. */
    int (*start)(tb_error *absence);
    tb_status (*describe)(int index, tbd_facts *facts, tb_error *error);
    /* The device that the calling thread already works on, or -1. It may be null. */
    int (*current)(void);
    tb_status (*open)(int index, void **session, tb_error *error);
    void (*close)(void *session);
    tb_status (*enter)(void *session, tb_error *error);
    /* Waits for the queue, and gives the thread back as it was. */
    tb_status (*leave)(void *session, tb_error *error);
    /* Its kernels are named step0, step1 and so on. */
    tb_status (*build)(void *session, const char *source, uint32_t kernel_count, tb_error *error);
    /* Fails with TB_ERROR_MEMORY if there is no room. */
    tb_status (*allocate)(void *session, int64_t bytes, tbd_buffer *buffer, tb_error *error);
    void (*release)(void *session, tbd_buffer buffer);
    /* These three only queue their work. The caller's memory may be wherever `residence_of` can tell. */
    tb_status (*write)(void *session, tbd_buffer to, int64_t offset, const void *from, int64_t bytes, tb_error *error);
    tb_status (*read)(void *session, tbd_buffer from, int64_t offset, void *to, int64_t bytes, tb_error *error);
    /* The first words are buffers, each an argument. The others are one struct. */
    tb_status (*launch)(void *session, uint32_t kernel, int64_t groups, const int64_t *words, size_t buffer_count,
                        size_t word_count, tb_error *error);
    tb_status (*wait)(void *session, tb_error *error);
    /* The address of memory that is not TBD_ON_HOST serves as a buffer. The model's own queue waits for what the caller
     * has queued by default; for memory that is used from elsewhere, this does. */
    tbd_residence (*residence_of)(void *session, const void *address);
} tbd_driver;

extern const tbd_driver tbd_cuda, tbd_opencl;

/* Fills `table`, a struct of pointers to functions, from the null-ended `names`. Returns a missing name, or null. */
const char *tbd_find_calls(void *library, const char *const *names, void *table);

#define TBD_CALL_FIELD(result, name, parameters) result(*name) parameters;
#define TBD_CALL_NAME(result, name, parameters) #name,
#define TBD_CONSTANT(name, value) TBD_##name = value,

tb_status tbd_refuse_source(const char *log, tb_error *error);

/* Reads "cuda", "opencl:1" and the like, and finds that device. With no number, it is the caller's, or else the rank's.
 */
tb_status tbd_find_device(const char *name, int node_rank, const tbd_driver **driver, int *index, tbd_facts *facts,
                          tb_error *error);

/* One line for each device, or for each driver that has none: a name, a tab, 1 if it can be used or else 0, a tab, and
 * what it is or what it lacks. */
const char *tbd_list_devices(void);

#endif
