/* The GPU driver, on a simulated machine with two GPUs. */
#include "device/gpu.h"
#include "tests/device/fixtures.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *arch;
static kg_backend backend;

static kgen_status open_gpu(const char *which, kg_device **device) {
    char name[KG_DEVICE_NAME_SIZE];
    snprintf(name, sizeof name, "%s:%s", kg_backend_names[backend], which);
    return kg_device_open(name, 0, device);
}

static const kg_gpu *gpu_at(const char *which) {
    kg_device *device;
    assert_ok(open_gpu(which, &device));
    return (kg_gpu *)device;
}

/* Runs first, in a child, before this process has bound a runtime. */
static void binds_to_the_runtime_that_is_loaded(void **state) {
    (void)state;
    const kg_vendor *vendor = backend == KG_HIP ? &kg_hip_vendor : &kg_cuda_vendor;
    const char *folders = getenv("LD_LIBRARY_PATH");
    if (!folders)
        fail_because("this test runs under scripts/simulate");
    char original[PATH_MAX], name[64], copy[PATH_MAX];
    snprintf(original, sizeof original, "%.*s/%s.so", (int)strcspn(folders, ":"), folders,
             vendor->stem);
    snprintf(name, sizeof name, "%s-5f3a91c2.so", vendor->stem);
    scratch_path(name, copy);
    int ending = -1;
    if (fork() == 0) {
        execlp("patchelf", "patchelf", "--set-soname", name, "--output", copy, original, NULL);
        _exit(1);
    }
    wait(&ending);
    assert_int_equal(ending, 0);
    if (fork() == 0) {
        void *library = dlopen(copy, RTLD_NOW | RTLD_LOCAL);
        const kg_runtime *runtime;
        _exit(kg_runtime_get(backend, &runtime) != KGEN_OK || runtime->library != library);
    }
    wait(&ending);
    assert_int_equal(ending, 0);
}

static void lists_and_describes_devices(void **state) {
    (void)state;
    kg_target targets[KG_MAX_DEVICES];
    assert_int_equal(kg_device_enumerate(targets), 2);
    assert_string_not_equal(targets[0].uuid, targets[1].uuid);
    const kg_target *gpu = &targets[0];
    assert_int_equal(gpu->backend, backend);
    assert_string_equal(gpu->arch, arch);
    assert_true(gpu->simulated);
    assert_int_equal(gpu->wave_size, backend == KG_HIP ? 64 : 32);
    assert_int_equal(gpu->max_block_threads, 1024);
    assert_int_equal(gpu->max_grid[1], 65535);
    assert_in_range(gpu->shared_bytes, 64 << 10, 228 << 10);
    assert_in_range(gpu->units, 100, 304);
    if (backend == KG_HIP) {
        const char *flavour = getenv("KGEN_SIM_HIP");
        assert_int_equal(gpu->runtime_version / 100, flavour ? *flavour - '0' : 6);
        assert_non_null(strstr(gpu->features, ":xnack"));
    }
}

static void opens_by_default_ordinal_and_uuid(void **state) {
    (void)state;
    kg_device *first, *second, *named;
    char name[KG_DEVICE_NAME_SIZE];
    assert_ok(kg_device_open(NULL, 0, &first));
    assert_ok(open_gpu("1", &second));
    kg_device_stable_name(kg_device_target(second), name);
    assert_ok(kg_device_open(name, 0, &named));
    assert_int_equal(kg_device_target(first)->backend, backend);
    assert_true(kg_device_is_same(named, second));
    assert_false(kg_device_is_same(first, second));
    kg_device_close(first);
    kg_device_close(second);
    kg_device_close(named);
    assert_fails(open_gpu("2", &named), KGEN_NO_DEVICE, "among the 2");
    assert_fails(open_gpu("99999999999999999999", &named), KGEN_NO_DEVICE, "among the 2");
    assert_fails(open_gpu("GPU-0", &named), KGEN_NO_DEVICE, "GPU-0");
}

static void works_on_one_device_and_leaves_another_current(void **state) {
    (void)state;
    const kg_gpu *callers = gpu_at("0");
    kg_device *device = (kg_device *)gpu_at("1");
    kg_current before, after;
    assert_ok(kg_gpu_enter(callers, &before));

    adder loaded = adder_load(device, 5, 33);
    double time_us = 0;
    assert_ok(kg_device_timer_start(device));
    assert_true(adder_works(device, &loaded, 5, 33));
    assert_ok(kg_device_timer_stop(device, &time_us));
    assert_true(time_us > 0);
    adder_free(&loaded);
    kg_device_close(device);

    assert_ok(kg_gpu_enter(callers, &after));
    assert_false(after.changed);
    assert_ok(kg_gpu_leave(callers, &before, 0, ""));
    kg_device_close((kg_device *)callers);
}

static void refuses_what_the_device_cannot_do(void **state) {
    (void)state;
    kg_device *device = (kg_device *)gpu_at("0");
    adder loaded = adder_load(device, 0, 1);
    kg_executable *executable;
    kg_plan plan = adder_plan(1);
    kg_launch *launch = plan.launches;
    launch->grid[1] = 65536;
    assert_fails(kg_executable_create(device, loaded.module, &plan, &executable), KGEN_LIMIT,
                 "65536");
    *launch = (kg_launch){"add", {1, 1, 1}, {64, 32, 1}, 0};
    assert_fails(kg_executable_create(device, loaded.module, &plan, &executable), KGEN_LIMIT,
                 "1024");
    *launch = (kg_launch){"add", {1, 1, 1}, {1, 1, 1}, 1 << 20};
    assert_fails(kg_executable_create(device, loaded.module, &plan, &executable), KGEN_LIMIT,
                 "shared");
    *launch = (kg_launch){"odd", {1, 1, 1}, {1, 1, 1}, 0};
    assert_fails(kg_executable_create(device, loaded.module, &plan, &executable), KGEN_DEVICE,
                 "odd");
    void *memory;
    assert_fails(kg_device_allocate(device, (size_t)1 << 50, &memory), KGEN_NO_MEMORY, "allocate");
    kg_device_free(device, &memory, 1); /* not device memory */
    if (backend == KG_HIP)              /* the application must not find our errors */
        assert_int_equal(((kg_gpu *)device)->runtime->hip.take_error(), 0);

    *launch = (kg_launch){"add", {1, 1, 1}, {1, 1, 1}, kg_device_target(device)->shared_bytes};
    kg_executable_free(loaded.executable);
    assert_ok(kg_executable_create(device, loaded.module, &plan, &loaded.executable));
    launch->shared_bytes = 16; /* a later plan that needs less takes nothing from this one */
    assert_ok(kg_executable_create(device, loaded.module, &plan, &executable));
    kg_executable_free(executable);
    assert_true(adder_works(device, &loaded, 0, 1));
    adder_free(&loaded);
    kg_device_close(device);
}

static void a_forked_child_gets_an_error(void **state) {
    (void)state;
    kg_device *device = (kg_device *)gpu_at("0");
    if (fork() == 0) {
        bool refused =
            kg_device_synchronise(device) == KGEN_DEVICE && strstr(kg_error_message(), "forked");
        kg_device_close(device);
        _exit(!refused || kg_device_open(NULL, 0, &device) != KGEN_DEVICE);
    }
    int ending = -1;
    wait(&ending);
    assert_int_equal(ending, 0);
    kg_device_close(device);
}

int main(void) {
    arch = getenv("KGEN_SIM_TARGET");
    if (!arch)
        return 2;
    backend = arch[0] == 's' ? KG_CUDA : KG_HIP;
    setenv("KGEN_SIM_DEVICES", "2", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(binds_to_the_runtime_that_is_loaded),
        cmocka_unit_test(lists_and_describes_devices),
        cmocka_unit_test(opens_by_default_ordinal_and_uuid),
        cmocka_unit_test(works_on_one_device_and_leaves_another_current),
        cmocka_unit_test(refuses_what_the_device_cannot_do),
        cmocka_unit_test(a_forked_child_gets_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
