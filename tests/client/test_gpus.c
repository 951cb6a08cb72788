/* The library with a real daemon, on a simulated machine with three GPUs. The daemon sees 0 and 1,
 * and this process sees 1 and 2, so only its first device is one that both have. */
#include "device/gpu.h"
#include "tests/client/served.h"

#include <dlfcn.h>
#include <stdio.h>

static private_daemon daemon_of_two;
static kgen_client *client;
static bool amd;

static const char *device_at(int ordinal) {
    static char name[16];
    snprintf(name, sizeof name, "%s:%d", amd ? "hip" : "cuda", ordinal);
    return name;
}

static kg_problem small_gemm(void) {
    return problem_of("{'op':'gemm','dtype':'f16','m':20,'n':24,'k':40}");
}

static void devices_are_named_by_uuid(void **state) {
    (void)state;
    kg_problem problem = small_gemm();
    check_served(client, device_at(0), &problem, 0);
    kgen_kernel *kernel;
    assert_fails(kg_from_client(kgen_get(client, device_at(1),
                                         "{\"op\":\"transpose\",\"dtype\":\"f32\",\"shape\":[2,3],"
                                         "\"perm\":[1,0]}",
                                         0, &kernel)),
                 KGEN_NO_DEVICE, "GPU-");
}

/* Each of these calls takes up to five words, and minds no extra ones. */
static void call(const char *hip_name, const char *cuda_name, void *first, void *second) {
    const kg_runtime *runtime;
    assert_ok(kg_runtime_get(amd ? KG_HIP : KG_CUDA, &runtime));
    int (*function)(void *, void *, void *, void *, void *) =
        dlsym(runtime->library, amd ? hip_name : cuda_name);
    if (!function || function(first, second, NULL, NULL, NULL) != 0)
        fail_because("%s failed", amd ? hip_name : cuda_name);
}

/* Captures a launch, releases the kernel, and only then runs the graph. */
static kgen_status run_as_graph(void *const operands[KG_OPERANDS], void *workspace, void *text) {
    void *stream = NULL, *graph = NULL, *instance = NULL;
    kgen_kernel *kernel;
    KG_TRY(kg_from_client(kgen_get(client, device_at(0), text, 0, &kernel)));
    call("hipStreamCreate", "cuStreamCreate", &stream, NULL);
    call("hipStreamBeginCapture", "cuStreamBeginCapture_v2", stream, NULL);
    KG_TRY(kg_from_client(kgen_launch(kernel, operands, 3, workspace, stream)));
    call("hipStreamEndCapture", "cuStreamEndCapture", stream, &graph);
    kgen_release(kernel);
    call("hipGraphInstantiate", "cuGraphInstantiateWithFlags", &instance, graph);
    call("hipGraphLaunch", "cuGraphLaunch", instance, stream);
    call("hipGraphExecDestroy", "cuGraphExecDestroy", instance, NULL);
    call("hipGraphDestroy", "cuGraphDestroy", graph, NULL);
    call("hipStreamDestroy", "cuStreamDestroy_v2", stream, NULL);
    return KGEN_OK;
}

static void a_captured_graph_outlives_the_handle(void **state) {
    (void)state;
    kg_problem problem = small_gemm();
    kg_device *device;
    kg_rig *rig;
    kg_current before;
    char *text;
    kgen_kernel *kernel;
    assert_ok(kg_device_open(device_at(0), 0, &device));
    assert_ok(kg_gpu_enter((kg_gpu *)device, &before));
    assert_ok(kg_rig_open(device, &problem, &rig));
    assert_ok(kg_problem_key(&problem, &text));
    assert_ok(kg_from_client(kgen_get(client, device_at(0), text, 0, &kernel)));
    size_t workspace_bytes = kgen_workspace_size(kernel);
    kgen_release(kernel);
    assert_ok(kg_rig_verify_runner(rig, run_as_graph, text, workspace_bytes));
    free(text);
    kg_rig_close(rig);
    assert_ok(kg_gpu_leave((kg_gpu *)device, &before, 0, ""));
    kg_device_close(device);
}

static int set_up(void **state) {
    (void)state;
    const char *target = getenv("KGEN_SIM_TARGET");
    amd = target && target[0] == 'g';
    const char *visible = amd ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
    setenv("KGEN_SIM_DEVICES", "3", 1);
    setenv(visible, "0,1", 1);
    daemon_prepare(&daemon_of_two);
    daemon_start(&daemon_of_two, "--frozen", NULL);
    setenv(visible, "1,2", 1);
    return kgen_open(daemon_of_two.socket, &client);
}

static int tear_down(void **state) {
    (void)state;
    kgen_close(client);
    daemon_stop(&daemon_of_two);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(devices_are_named_by_uuid),
                                       cmocka_unit_test(a_captured_graph_outlives_the_handle)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
