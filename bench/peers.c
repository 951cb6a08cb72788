/* Which peers a device has. */
#include "bench/bench.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

static void add(kg_field *field, const kg_peer *peer) {
    field->peers[field->count++] = peer;
}

/* Modules lie in the lib folder beside this program's. */
static void add_module(kg_field *field, const char *name) {
    char program[PATH_MAX] = "", path[2 * PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return;
    snprintf(path, sizeof path, "%s/../lib/kgen-peer-%s.so", dirname(program), name);
    void *module = dlopen(path, RTLD_NOW);
    const kg_peer *peer = module ? dlsym(module, "kg_module_peer") : NULL;
    if (peer)
        add(field, peer);
    else
        fprintf(stderr, "kgen-bench: going without %s: %s\n", name, dlerror());
}

void kg_field_load(kg_device *device, kg_field *field) {
    const kg_target *target = kg_device_target(device);
    *field = (kg_field){0};
    if (target->backend == KG_CPU) {
        add_module(field, "onednn");
        add_module(field, "openblas");
        add_module(field, "libxsmm");
        add_module(field, "fma");
        add(field, &kg_memcpy_peer);
        return;
    }
    /* A vendor's own code cannot run on a simulated GPU. */
    if (!target->simulated && target->backend == KG_CUDA) {
        add(field, &kg_cublaslt_peer);
        add_module(field, "cudnn");
        add(field, &kg_cublaslt_bare_peer);
    } else if (!target->simulated) {
        add(field, &kg_hipblaslt_peer);
        add(field, &kg_hipblaslt_bare_peer);
    }
    add(field, &kg_device_copy_peer);
}
