#include "tests/device/fixtures.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static kg_device *open_cpu(int threads) {
    kg_device *device;
    assert_ok(kg_device_open("cpu", threads, &device));
    return device;
}

static kg_target describe(int threads) {
    kg_device *device = open_cpu(threads);
    kg_target target = *kg_device_target(device);
    kg_device_close(device);
    return target;
}

static int entries_in(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        fail_because("cannot list %s", path);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void describes_itself_without_a_gpu_library(void **state) {
    (void)state;
    kg_target target = describe(3);
    assert_int_equal(target.units, 3);
    assert_true(target.product[0] && target.arch[0]);
    assert_in_range(target.memory_bytes, 1 << 20, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    assert_null(dlopen("libamdhip64.so.5", RTLD_LAZY | RTLD_NOLOAD));
    assert_null(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

static void default_threads_follow_affinity_and_the_setting(void **state) {
    (void)state;
    cpu_set_t before, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_getaffinity(0, sizeof before, &before);
    sched_setaffinity(0, sizeof one, &one);
    unsetenv("KGEN_THREADS");
    assert_int_equal(describe(0).units, 1);
    sched_setaffinity(0, sizeof before, &before);

    kg_device *device;
    setenv("KGEN_THREADS", "5", 1);
    assert_int_equal(describe(0).units, 5);
    setenv("KGEN_THREADS", "many", 1);
    assert_fails(kg_device_open("cpu", 0, &device), KGEN_INVALID, "KGEN_THREADS");
    unsetenv("KGEN_THREADS");
    assert_fails(kg_device_open("cpu", -1, &device), KGEN_INVALID, "threads");
}

static void the_isa_setting_only_caps(void **state) {
    (void)state;
    kg_device *device;
    unsetenv("KGEN_CPU_ISA");
    kg_target native = describe(1);
    setenv("KGEN_CPU_ISA", "avx512-bf16", 1);
    kg_target capped = describe(1);
    assert_string_equal(capped.arch, native.arch);
    setenv("KGEN_CPU_ISA", "Portable", 1);
    capped = describe(1);
    assert_string_equal(capped.arch, "portable");
    setenv("KGEN_CPU_ISA", "sse9", 1);
    assert_fails(kg_device_open("cpu", 1, &device), KGEN_INVALID, "KGEN_CPU_ISA");
    unsetenv("KGEN_CPU_ISA");
}

static void bad_names_are_refused(void **state) {
    (void)state;
    static const char *const names[] = {"", "gpu", "cpu:0", "hip:", "hipster", "cuda0"};
    kg_device *device;
    for (int i = 0; i < KG_COUNT(names); i++)
        assert_fails(kg_device_open(names[i], 0, &device), KGEN_INVALID, "unknown device");
}

static void compiles_repeatably_and_leaves_no_file(void **state) {
    (void)state;
    char folder[PATH_MAX];
    scratch_path("temporary", folder);
    mkdir(folder, 0700);
    setenv("TMPDIR", folder, 1);
    kg_target target = describe(1);
    kg_bytes first, second;
    assert_ok(kg_compile(&target, cpu_source, "-DADDEND=1", &first, NULL));
    assert_ok(kg_compile(&target, cpu_source, "-DADDEND=1", &second, NULL));
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
    free(first.data);
    free(second.data);
    assert_fails(kg_compile(&target, cpu_source, "", &first, NULL), KGEN_COMPILE, "ADDEND");
    unsetenv("TMPDIR");
    assert_int_equal(entries_in(folder), 0);
}

static void the_compiler_can_be_chosen(void **state) {
    (void)state;
    kg_target target = describe(1);
    char name[KG_COMPILER_NAME_SIZE];
    setenv("KGEN_CC", "clang", 1);
    assert_ok(kg_compiler_name(&target, name));
    assert_non_null(strstr(name, "clang"));
    kg_device *device = open_cpu(1);
    adder loaded = adder_load(device, 1, 4);
    assert_true(adder_works(device, &loaded, 1, 4));
    adder_free(&loaded);
    kg_device_close(device);
    setenv("KGEN_CC", "cc; true", 1);
    assert_fails(kg_compiler_name(&target, name), KGEN_COMPILE, "cannot run the compiler cc; true");
    unsetenv("KGEN_CC");
}

/* Each is loaded through the same descriptor number, and holds none afterwards. */
static void modules_stay_distinct(void **state) {
    (void)state;
    kg_device *device = open_cpu(2);
    int descriptors = entries_in("/proc/self/fd");
    adder loaded[3];
    for (int i = 0; i < KG_COUNT(loaded); i++)
        loaded[i] = adder_load(device, i, 1 + 7 * i);
    assert_int_equal(entries_in("/proc/self/fd"), descriptors);
    for (int i = 0; i < KG_COUNT(loaded); i++) {
        assert_true(adder_works(device, &loaded[i], i, 1 + 7 * i));
        adder_free(&loaded[i]);
    }
    kg_device_close(device);
}

static void bad_code_and_plans_are_refused(void **state) {
    (void)state;
    kg_device *device = open_cpu(1);
    kg_module *module;
    kg_executable *executable;
    assert_fails(kg_module_load(device, "not code", 8, &module), KGEN_DEVICE, "cannot load");
    adder loaded = adder_load(device, 0, 1);
    kg_plan plan = adder_plan(1);
    assert_fails(kg_executable_create(device, NULL, &plan, &executable), KGEN_INVALID, "no code");
    plan.launches[0].symbol[0] = 'o';
    assert_fails(kg_executable_create(device, loaded.module, &plan, &executable), KGEN_DEVICE,
                 "odd");
    adder_free(&loaded);
    kg_device_close(device);
}

enum { PARTS = 9 };

typedef struct {
    kg_device *device;
    adder loaded;
    atomic_bool stop, wrong;
} launchers;

static bool launches_right(void *context) {
    launchers *shared = context;
    return adder_works(shared->device, &shared->loaded, 0, PARTS);
}

static void *keep_launching(void *context) {
    launchers *shared = context;
    do {
        if (!launches_right(shared))
            shared->wrong = true;
    } while (!shared->stop);
    return NULL;
}

/* Most of the forks happen while another thread has the pool. */
static void threads_and_forked_children_share_a_device(void **state) {
    (void)state;
    launchers shared = {.device = open_cpu(2)};
    shared.loaded = adder_load(shared.device, 0, PARTS);
    pthread_t threads[2];
    for (int i = 0; i < KG_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, keep_launching, &shared);
    for (int i = 0; i < 5; i++)
        shared.wrong |= !holds_in_a_child(launches_right, &shared);
    shared.stop = true;
    for (int i = 0; i < KG_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_false(shared.wrong);
    adder_free(&shared.loaded);
    kg_device_close(shared.device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_itself_without_a_gpu_library),
        cmocka_unit_test(default_threads_follow_affinity_and_the_setting),
        cmocka_unit_test(the_isa_setting_only_caps),
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(compiles_repeatably_and_leaves_no_file),
        cmocka_unit_test(the_compiler_can_be_chosen),
        cmocka_unit_test(modules_stay_distinct),
        cmocka_unit_test(bad_code_and_plans_are_refused),
        cmocka_unit_test(threads_and_forked_children_share_a_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
