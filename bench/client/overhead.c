/* bench-client [SOCKET]: what the client library costs on the CPU, in nanoseconds per call.
 * Against a frozen daemon it measures first answers, and against any other tuned kernels. */
#include "core/util.h"

#include <kgen/kgen.h>
#include <stdio.h>
#include <stdlib.h>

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
    look_up(&(kgen_gemm){.size = sizeof(kgen_gemm), .dtype = KGEN_F32, .m = 24, .n = 16, .k = 8});
}

static void strided_lookup(void) {
    look_up(&(kgen_gemm){.size = sizeof(kgen_gemm),
                         .dtype = KGEN_F32,
                         .m = 24,
                         .n = 16,
                         .k = 8,
                         .a_strides = (int64_t[]){32, 1},
                         .b_strides = (int64_t[]){1, 32},
                         .out_strides = (int64_t[]){32, 1}});
}

static void json_lookup(void) {
    kgen_kernel *kernel;
    check(kgen_get_ex(client, "{\"op\":\"gemm\",\"dtype\":\"f32\",\"m\":24,\"n\":16,\"k\":8}",
                      &options, &kernel));
    kgen_release(kernel);
}

static void launch(void) {
    static _Alignas(16) float out, a = 1, b = 1;
    check(kgen_launch(tiny, (void *[]){&out, &a, &b}, 3, workspace, NULL));
}

static const struct {
    const char *name;
    void (*call)(void);
} cases[] = {{"typed lookup and release", packed_lookup},
             {"the same with strides", strided_lookup},
             {"JSON lookup and release", json_lookup},
             {"launch of a 1x1x1 gemm, the kernel included", launch}};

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
