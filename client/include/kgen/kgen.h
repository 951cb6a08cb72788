/* libkgen-client: asks kgend for a kernel and launches it in this process.
 *
 *     kgen_client *client;
 *     kgen_kernel *kernel;
 *     kgen_open(NULL, &client);
 *     kgen_get(client, "cpu", "{\"op\":\"gemm\",\"dtype\":\"f32\",\"m\":8,\"n\":8,\"k\":8}", 0,
 *              &kernel);
 *     kgen_launch(kernel, (void *[]){out, a, b}, 3, workspace, NULL);
 *     kgen_release(kernel);
 *     kgen_close(client);
 *
 * Any thread may make any call, at the same time as others, except that nothing may run beside
 * kgen_close of the same client. A forked child may go on using its parent's clients and CPU
 * kernels. The library never prints, exits or aborts, and installs no signal handler.
 *
 * Each struct starts with `size`, which the caller sets to its sizeof, so that later versions can
 * add members. Every other member has its default when zero. */
#ifndef KGEN_KGEN_H
#define KGEN_KGEN_H

#include <stddef.h>
#include <stdint.h>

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

/* The cause of this thread's last failure; valid until its next call. */
const char *kgen_last_error(void);

/* The library's version, such as "0.1.0". */
const char *kgen_version(void);

/* ---- Clients ---- */

/* Connections to one daemon, a cache of its answers, and the code loaded from them. */
typedef struct kgen_client kgen_client;

/* Connects to the daemon at `socket_path`. NULL means KGEN_SOCKET, or else the system service, or
 * else the user's own daemon, which is started if need be and exits when idle. A lost connection
 * is made again when next needed. */
kgen_status kgen_open(const char *socket_path, kgen_client **client);

enum { KGEN_NO_AUTOSTART = 1 /* never start a daemon; KGEN_AUTOSTART=0 says the same */ };

typedef struct kgen_open_options {
    size_t size;
    const char *socket_path;
    double timeout_seconds; /* 30 */
    unsigned flags;
} kgen_open_options;

kgen_status kgen_open_ex(const kgen_open_options *options, kgen_client **client);

/* Waits for the GPU work that is queued, and unloads the client's code. Its kernels may then only
 * be released. Accepts NULL. */
void kgen_close(kgen_client *client);

/* ---- Lookups ---- */

/* A verified kernel for one problem on one device. A handle keeps its kernel, and so its results
 * bit for bit; a later lookup may give a faster one. */
typedef struct kgen_kernel kgen_kernel;

enum {
    KGEN_WAIT_TUNED = 1, /* wait for the search, instead of taking the best kernel so far */
    KGEN_COLD_CACHE = 2  /* the kernel that is fastest when its operands are not in cache */
};

/* `device` is "cpu", "hip:N" or "cuda:N" as this process numbers them, or NULL for the first GPU
 * and else the CPU. A repeated lookup is answered within the process, even with no daemon. */
kgen_status kgen_get(kgen_client *client, const char *device, const char *problem_json,
                     unsigned flags, kgen_kernel **kernel);

typedef struct kgen_get_options {
    size_t size;
    const char *device;
    unsigned flags;
    int threads;            /* for a CPU kernel; KGEN_THREADS, or else every CPU allowed */
    double timeout_seconds; /* 120, or none with KGEN_WAIT_TUNED; tuning goes on after it */
} kgen_get_options;

/* `options` may be NULL, here and below. */
kgen_status kgen_get_ex(kgen_client *client, const char *problem_json,
                        const kgen_get_options *options, kgen_kernel **kernel);

/* Queued launches and captured graphs stay valid: code is unloaded by kgen_close. Accepts NULL. */
void kgen_release(kgen_kernel *kernel);

/* ---- Typed lookups ----
 *
 * The same problems without JSON, for hot paths. Each member is the JSON key of the same name.
 * Sizes and strides count elements, and NULL strides mean packed row-major. No pointer is kept. */

typedef enum kgen_dtype {
    KGEN_DEFAULT_DTYPE,
    KGEN_F32,
    KGEN_F16,
    KGEN_BF16,
    KGEN_I8,
    KGEN_F8E4M3,
    KGEN_F8E5M2,
    KGEN_F8E4M3FNUZ,
    KGEN_F8E5M2FNUZ,
    KGEN_I32
} kgen_dtype;

typedef enum kgen_activation {
    KGEN_NO_ACTIVATION,
    KGEN_RELU,
    KGEN_GELU,
    KGEN_GELU_TANH,
    KGEN_SILU
} kgen_activation;

typedef enum kgen_scale { KGEN_NO_SCALE, KGEN_SCALE_TENSOR, KGEN_SCALE_VECTOR } kgen_scale;

/* out[batch.., m, n] = activation(alpha * a[batch.., m, k] b[batch.., k, n] + beta * c + bias[n])
 */
typedef struct kgen_gemm {
    size_t size;
    kgen_dtype dtype, b_dtype, out_dtype;
    int batch_rank; /* up to 6 */
    int64_t m, n, k;
    const int64_t *batch;
    const int64_t *a_strides, *b_strides, *c_strides, *out_strides; /* batch_rank + 2 of each */
    const float *alpha, *beta;                                      /* NULL: 1 and 0 */
    int bias;
    kgen_activation activation;
    kgen_scale scale_a, scale_b;
    int align; /* bytes that every operand is aligned to; 16 */
} kgen_gemm;

typedef enum kgen_direction {
    KGEN_FORWARD,
    KGEN_BACKWARD_DATA,
    KGEN_BACKWARD_WEIGHTS
} kgen_direction;
typedef enum kgen_layout { KGEN_NCHW, KGEN_NHWC } kgen_layout;

/* Members name the forward tensors in every direction. */
typedef struct kgen_conv {
    size_t size;
    kgen_dtype dtype, out_dtype;
    kgen_direction direction;
    int spatial_rank;                 /* 1 to 3 */
    const int64_t *input;             /* [n, c, spatial..] */
    const int64_t *filter;            /* [k, c / groups, spatial..] */
    const int64_t *stride, *dilation; /* one per spatial axis; NULL: 1 */
    const int64_t *padding;           /* before and after, per spatial axis; NULL: 0 */
    const int64_t *input_strides, *filter_strides, *output_strides; /* NULL: by `layout` */
    int64_t groups;                                                 /* 1 */
    kgen_layout layout;
    int bias;
    kgen_activation activation;
    int align;
} kgen_conv;

/* Axis i of out is axis perm[i] of a. */
typedef struct kgen_transpose {
    size_t size;
    kgen_dtype dtype;
    int rank; /* up to 8 */
    const int64_t *shape, *perm;
    const int64_t *a_strides, *out_strides;
    int align;
} kgen_transpose;

kgen_status kgen_get_gemm(kgen_client *client, const kgen_gemm *gemm,
                          const kgen_get_options *options, kgen_kernel **kernel);
kgen_status kgen_get_conv(kgen_client *client, const kgen_conv *conv,
                          const kgen_get_options *options, kgen_kernel **kernel);
kgen_status kgen_get_transpose(kgen_client *client, const kgen_transpose *transpose,
                               const kgen_get_options *options, kgen_kernel **kernel);

/* ---- Kernels ---- */

/* Bytes of device memory that each concurrent launch needs, aligned to 256 and uninitialised. */
size_t kgen_workspace_size(const kgen_kernel *kernel);

size_t kgen_operand_count(const kgen_kernel *kernel);

/* 1 if a search chose this kernel, and 0 if it is a first answer. */
int kgen_is_tuned(const kgen_kernel *kernel);

/* Its tiling as a JSON object; valid until the kernel is released. */
const char *kgen_config(const kgen_kernel *kernel);

/* The time that the daemon measured for it, or 0. */
double kgen_time_us(const kgen_kernel *kernel);

/* Runs a CPU kernel, or queues a GPU kernel on `stream`, a hipStream_t or cudaStream_t of the
 * kernel's device. It allocates nothing and never synchronises, so a graph can capture it.
 *
 * Operands are the result, the tensors read, and then bias, c, scale_a and scale_b where the
 * problem has them. The tensors read are:
 *
 *     gemm                    a, b
 *     conv forward            input, filter
 *     conv backward_data      output gradient, filter
 *     conv backward_weights   input, output gradient
 *     transpose               a
 *
 * The result may be c itself, with equal strides, and overlaps nothing else. A wrong count, a NULL
 * or misaligned pointer, or an overlap fails with KGEN_INVALID before anything runs. */
kgen_status kgen_launch(const kgen_kernel *kernel, void *const operands[], size_t count,
                        void *workspace, void *stream);

/* Calls task(closure, part) once for each part below `parts`, in any order and on any threads, and
 * returns when all have returned. */
typedef void (*kgen_parallel_for)(void *context, void (*task)(void *closure, size_t part),
                                  void *closure, size_t parts);

typedef struct kgen_launch_options {
    size_t size;
    /* Replace the problem's values. A kernel for an alpha of 1 takes no other, and beta is 0 here
     * exactly if it is 0 in the problem. */
    const float *alpha, *beta;
    kgen_parallel_for parallel_for; /* runs a CPU kernel on the caller's threads */
    void *parallel_context;
} kgen_launch_options;

kgen_status kgen_launch_ex(const kgen_kernel *kernel, void *const operands[], size_t count,
                           void *workspace, void *stream, const kgen_launch_options *options);

#ifdef __cplusplus
}
#endif

#endif
