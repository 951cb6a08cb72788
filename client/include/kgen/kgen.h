/* libkgen-client: asks kgend for a kernel and launches it in this process. */
#ifndef KGEN_KGEN_H
#define KGEN_KGEN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The outcome of a call. kgen_last_error() names the cause of a failure. */
typedef enum kgen_status {
    KGEN_OK = 0,
    KGEN_INVALID = 1,      /* a bad problem, argument or input file */
    KGEN_UNSUPPORTED = 2,  /* valid, but kgen has no kernel for it on this device */
    KGEN_LIMIT = 3,        /* past a documented limit */
    KGEN_NO_MEMORY = 4,    /* on the host or on the device */
    KGEN_NO_DEVICE = 5,    /* no such device, or no runtime for it */
    KGEN_DEVICE = 6,       /* the device or its runtime reported an error */
    KGEN_COMPILE = 7,      /* the compiler is missing or failed */
    KGEN_WRONG_RESULT = 8, /* a kernel failed verification */
    KGEN_CRASHED = 9,      /* a worker process died */
    KGEN_DATABASE = 10,
    KGEN_CONNECTION = 11, /* the daemon cannot be reached, or broke the protocol */
    KGEN_PERMISSION = 12,
    KGEN_TIMEOUT = 13,
    KGEN_CANCELLED = 14,
    KGEN_NOT_FOUND = 15,
    KGEN_SYSTEM = 16 /* another operating system call failed */
} kgen_status;

typedef struct kgen_client kgen_client;
typedef struct kgen_kernel kgen_kernel;

enum { KGEN_WAIT_TUNED = 1 };

/* Calls task(closure, part) once for each part below `parts`, and returns when all have. */
typedef void (*kgen_parallel_for)(void *context, void (*task)(void *closure, size_t part),
                                  void *closure, size_t parts);

kgen_status kgen_open(const char *socket_path, kgen_client **client);
kgen_status kgen_get(kgen_client *client, const char *device, const char *problem_json,
                     unsigned flags, kgen_kernel **kernel);
size_t kgen_workspace_size(const kgen_kernel *kernel);
kgen_status kgen_launch(const kgen_kernel *kernel, void *const operands[], size_t count,
                        void *workspace, void *stream);
void kgen_release(kgen_kernel *kernel);
void kgen_close(kgen_client *client);
const char *kgen_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
