/* Multiplies two matrices on the CPU with a tuned kernel.
 *
 *     cc gemm.c $(pkg-config --cflags --libs kgen) -o gemm && ./gemm
 */
#include <kgen/kgen.h>

#include <stdio.h>
#include <stdlib.h>

enum { M = 48, N = 100, K = 30 };

static _Alignas(16) float a[M][K], b[K][N], out[M][N];

static void check(kgen_status status) {
    if (status != KGEN_OK) {
        fprintf(stderr, "gemm: %s\n", kgen_last_error());
        exit(1);
    }
}

int main(void) {
    for (int k = 0; k < K; k++) {
        for (int m = 0; m < M; m++)
            a[m][k] = (float)m;
        for (int n = 0; n < N; n++)
            b[k][n] = (float)n;
    }

    /* Without KGEN_WAIT_TUNED the answer comes at once, and tuning goes on behind it. */
    kgen_gemm gemm = {.size = sizeof gemm, .dtype = KGEN_F32, .m = M, .n = N, .k = K};
    kgen_get_options options = {.size = sizeof options, .device = "cpu", .flags = KGEN_WAIT_TUNED};
    kgen_client *client;
    kgen_kernel *kernel;
    check(kgen_open(NULL, &client));
    check(kgen_get_gemm(client, &gemm, &options, &kernel));

    void *workspace = aligned_alloc(256, (kgen_workspace_size(kernel) + 255) / 256 * 256);
    check(kgen_launch(kernel, (void *[]){out, a, b}, 3, workspace, NULL));

    printf("out[2][3] = %g, from the %s kernel %s\n", out[2][3],
           kgen_is_tuned(kernel) ? "tuned" : "first", kgen_config(kernel));
    free(workspace);
    kgen_release(kernel);
    kgen_close(client);
    return out[M - 1][N - 1] == (M - 1) * (N - 1) * K ? 0 : 1;
}
