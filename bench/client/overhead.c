/* bench-client [SOCKET]: what the client library costs on the CPU, in nanoseconds per call.
 * Against a frozen daemon it measures first answers, and against any other tuned kernels. */
#include "client/program.h"
#include "core/util.h"
#include "device/driver.h"

#include <kgen/kgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_XSMM
#include <libxsmm.h>
#endif

enum { CALLS = 100000, ROUNDS = 30 };

static kgen_client *client;
static kgen_kernel *tiny;
static void *workspace;
static kgen_get_options options = {sizeof options, "cpu", KGEN_WAIT_TUNED, 1, 0};

static void check(kgen_status status) {
    if (status != KGEN_OK) {
        fprintf(stderr, "bench-client: %s\n", kgen_last_error());
        exit(1);
    }
}

static void look_up(const kgen_gemm *gemm) {
    kgen_kernel *kernel;
    check(kgen_get_gemm(client, gemm, &options, &kernel));
    kgen_release(kernel);
}

static void packed_lookup(void) {
    static const kgen_gemm gemm = {
        .size = sizeof gemm, .dtype = KGEN_F32, .m = 24, .n = 16, .k = 8};
    look_up(&gemm);
}

static void strided_lookup(void) {
    static const int64_t by_rows[] = {32, 1}, by_columns[] = {1, 32};
    static const kgen_gemm gemm = {.size = sizeof gemm,
                                   .dtype = KGEN_F32,
                                   .m = 24,
                                   .n = 16,
                                   .k = 8,
                                   .a_strides = by_rows,
                                   .b_strides = by_columns,
                                   .out_strides = by_rows};
    look_up(&gemm);
}

#ifdef WITH_XSMM
static void xsmm_dispatch(void) {
    if (!libxsmm_smmdispatch(24, 16, 8, NULL, NULL, NULL, NULL, NULL, NULL, NULL))
        exit(1);
}
#endif

static void json_lookup(void) {
    kgen_kernel *kernel;
    check(kgen_get_ex(client, "{\"op\":\"gemm\",\"dtype\":\"f32\",\"m\":24,\"n\":16,\"k\":8}",
                      &options, &kernel));
    kgen_release(kernel);
}

static _Alignas(16) float out, a = 1, b = 1;
static kg_arguments arguments = {{&out, &a, &b}, .alpha = 1};

/* Reaches into the handle, since only the difference from this is the library's cost. */
static void call_directly(void) {
    const kg_executable *executable = tiny->program->executable;
    for (int i = 0; i < executable->step_count; i++)
        ((void (*)(const kg_arguments *, int, int))executable->steps[i].entry)(&arguments, 0, 1);
}

static void launch(void) {
    check(kgen_launch(tiny, (void *[]){&out, &a, &b}, 3, workspace, NULL));
}

static const struct {
    const char *name;
    void (*call)(void);
} cases[] = {{"typed lookup and release", packed_lookup},
             {"the same with strides", strided_lookup},
#ifdef WITH_XSMM
             {"libxsmm's dispatch of the same size", xsmm_dispatch},
#endif
             {"JSON lookup and release", json_lookup},
             {"launch of a 1x1x1 gemm", launch},
             {"a direct call of its kernel", call_directly}};

static double best_nanoseconds(void (*call)(void)) {
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = kg_now();
        for (int i = 0; i < CALLS; i++)
            call();
        double each = 1e9 * (kg_now() - start) / CALLS;
        best = each < best ? each : best;
    }
    return best;
}

int main(int argc, char **argv) {
    kgen_gemm gemm = {.size = sizeof gemm, .dtype = KGEN_F32, .m = 1, .n = 1, .k = 1};
    check(kgen_open(argc > 1 ? argv[1] : NULL, &client));
    check(kgen_get_gemm(client, &gemm, &options, &tiny));
    workspace = aligned_alloc(256, kg_round_up((int64_t)kgen_workspace_size(tiny), 256));
    const kg_executable *executable = tiny->program->executable;
    memcpy(arguments.sizes, executable->sizes, executable->size_count * sizeof(int64_t));
    arguments.workspace = workspace;
    for (int i = 0; i < KG_COUNT(cases); i++)
        cases[i].call();
    options.flags = 0;
    printf("%s kernels\n", kgen_is_tuned(tiny) ? "Tuned" : "Untuned");
    for (int i = 0; i < KG_COUNT(cases); i++)
        printf("%6.1f ns  %s\n", best_nanoseconds(cases[i].call), cases[i].name);
    free(workspace);
    kgen_release(tiny);
    kgen_close(client);
    return 0;
}
