/* Loads shared objects and runs their parts. */
#include "device/cpu.h"

#include "core/util.h"
#include "device/host.h"
#include "device/memory_file.h"
#include "device/pool.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    kg_device base;
    kg_pool pool;
} cpu_device;

typedef void (*cpu_entry)(const kg_arguments *arguments, int part, int parts);

enum { PATH_SIZE = 160 };

/* dlopen takes a path that it has seen for the object it loaded then, and descriptor numbers come
 * round again. So the path also spells the file's inode number, in steps that lead nowhere. This
 * costs no descriptor per loaded module. */
static void unique_path(int file, ino_t inode, char path[PATH_SIZE]) {
    char *end = stpcpy(path, "/proc/self/fd/");
    for (; inode != 0; inode >>= 1)
        end = stpcpy(end, inode & 1 ? "./" : "/");
    snprintf(end, (size_t)(path + PATH_SIZE - end), "%d", file);
}

static kgen_status cpu_load(kg_device *device, const void *code, size_t size, void **handle) {
    (void)device;
    int file;
    KG_TRY(kg_memory_file_create(code, size, &file));
    struct stat facts = {0};
    char path[PATH_SIZE];
    fstat(file, &facts);
    unique_path(file, facts.st_ino, path);
    *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    close(file);
    if (*handle)
        return KGEN_OK;
    const char *cause = dlerror();
    if (strncmp(cause, path, strlen(path)) == 0)
        return kg_fail(KGEN_DEVICE, "cannot load the code%s", cause + strlen(path));
    return kg_fail(KGEN_DEVICE, "cannot load the code: %s", cause);
}

static void cpu_unload(kg_device *device, void *handle) {
    (void)device;
    dlclose(handle);
}

static kgen_status cpu_prepare(kg_device *device, void *handle, const kg_launch *launch,
                               void **entry) {
    *entry = dlsym(handle, launch->symbol);
    if (!*entry)
        return kg_fail(KGEN_DEVICE, "the code has no symbol %s", launch->symbol);
    if (launch->grid[0] > 1)
        kg_pool_start(&((cpu_device *)device)->pool);
    return KGEN_OK;
}

typedef struct {
    cpu_entry entry;
    const kg_arguments *arguments;
    int parts;
} cpu_call;

/* See run_later_part in pool.c for the attribute. */
__attribute__((no_sanitize("thread"))) static void run_part(void *closure, size_t part) {
    const cpu_call *call = closure;
    call->entry(call->arguments, (int)part, call->parts);
}

static kgen_status cpu_run(const kg_executable *executable, kg_arguments *arguments,
                           const kg_route *route) {
    for (int i = 0; i < executable->step_count; i++) {
        cpu_entry entry = (cpu_entry)executable->steps[i].entry;
        unsigned parts = executable->steps[i].grid[0];
        if (parts == 1) {
            entry(arguments, 0, 1);
            continue;
        }
        cpu_call call = {entry, arguments, (int)parts};
        if (route->parallel_for)
            route->parallel_for(route->parallel_context, run_part, &call, parts);
        else
            kg_pool_run(&((cpu_device *)executable->device)->pool, run_part, &call, parts);
    }
    return KGEN_OK;
}

static void cpu_close(kg_device *device) {
    kg_pool_stop(&((cpu_device *)device)->pool);
    free(device);
}

static const kg_driver cpu_driver = {cpu_load, cpu_unload, cpu_prepare, cpu_run, cpu_close};

kgen_status kg_cpu_open(int threads, kg_device **device) {
    kg_target target;
    KG_TRY(kg_cpu_describe(threads, &target));
    cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return kg_fail_memory();
    cpu->base = (kg_device){&cpu_driver, target};
    /* Workers spin while they wait, so one without a CPU of its own holds the others up. */
    cpu->pool.threads = (int)kg_min(target.units, kg_host_cpus());
    *device = &cpu->base;
    return KGEN_OK;
}
