/* Loads code objects; machine/abi.h describes them. */
#include "tests/sim/runtime/objects.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Takes NULL for any name. */
static sim_function_record *function_of(const sim_module *module, const char *name) {
    for (sim_object *object = sim_objects; object; object = object->hh.next) {
        sim_function_record *function = (sim_function_record *)object;
        if (object->kind == SIM_FUNCTION && function->module == module &&
            (!name || strcmp(function->name, name) == 0))
            return function;
    }
    return NULL;
}

static void release(sim_object *object) {
    sim_module *module = (sim_module *)object;
    for (sim_function_record *function; (function = function_of(module, NULL));)
        sim_delete_object(&function->object);
    for (int i = 0; i < module->site_count; i++)
        sim_free_program(&module->sites[i]);
    free(module->sites);
    if (module->library)
        dlclose(module->library);
    if (module->file >= 0)
        close(module->file);
}

static int max_block_shared(int device) {
    return sim_devices[device].description.model->block_shared_kib * 1024;
}

static bool add_function(sim_module *module, char *fields) {
    int device = module->object.device;
    sim_function_record *function = sim_new_object(SIM_FUNCTION, device, sizeof *function);
    function->module = module;
    snprintf(function->name, sizeof function->name, "%s", strsep(&fields, " "));
    char symbol[sizeof function->name + 16];
    snprintf(symbol, sizeof symbol, "sim_entry_%s", function->name);
    function->entry = (void (*)(void *))dlsym(module->library, symbol);
    if (!function->entry || !fields)
        return false;
    sim_limits *limits = &function->limits;
    limits->max_threads = (int)strtol(fields, &fields, 10);
    limits->static_shared = (int)strtol(fields, &fields, 10);
    bool nvidia = sim_devices[device].description.model->nvidia;
    limits->max_dynamic_shared =
        (nvidia ? SIM_DEFAULT_NVIDIA_SHARED : max_block_shared(device)) - limits->static_shared;
    while (*fields) {
        int index = function->parameter_count++;
        function->parameters[index].offset = (int)strtol(fields, &fields, 10);
        function->parameters[index].bytes = (int)strtol(fields + 1, &fields, 10);
    }
    return limits->max_dynamic_shared >= 0;
}

static bool add_site(sim_module *module, const char *arch, char *fields) {
    sim_origin origin = {.bits = strtoull(fields, &fields, 10)};
    int slots = (int)strtol(fields, &fields, 10);
    char error[SIM_ERROR_SIZE];
    module->sites =
        sim_grow(module->sites, module->site_count, &module->site_capacity, sizeof *module->sites);
    return sim_parse_program(fields, arch, slots, origin, &module->sites[module->site_count++],
                             error);
}

static sim_status read_manifest(sim_module *module, char *text) {
    const char *arch = "";
    for (char *fields; (fields = strsep(&text, "\n")) && *fields;) {
        const char *kind = strsep(&fields, " ");
        if (strcmp(kind, "target") == 0) {
            arch = strsep(&fields, " ");
            snprintf(module->source_file, sizeof module->source_file, "%s", fields);
            if (sim_find_model(arch) != sim_devices[module->object.device].description.model)
                return sim_refuse(SIM_NO_BINARY, "the code object is for %s", arch);
        } else if (strcmp(kind, "kernel") == 0 ? !add_function(module, fields)
                                               : !add_site(module, arch, fields)) {
            return SIM_INVALID_IMAGE;
        }
    }
    return SIM_OK;
}

/* An image comes without its size. The linker puts the section headers last. */
static sim_status open_module(sim_module *module, const void *image) {
    Elf64_Ehdr header;
    if (strncmp(image, ELFMAG, SELFMAG))
        return SIM_INVALID_IMAGE;
    memcpy(&header, image, sizeof header);
    if (header.e_machine != EM_X86_64)
        return sim_refuse(SIM_INVALID_IMAGE, "the code object is from a real compiler");
    ssize_t bytes = (ssize_t)header.e_shoff + header.e_shnum * header.e_shentsize;
    if (module->file < 0 || write(module->file, image, bytes) != bytes)
        return SIM_OUT_OF_MEMORY;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", module->file);
    module->library = dlopen(path, RTLD_NOW);
    const char *manifest = module->library ? dlsym(module->library, "sim_manifest") : NULL;
    if (!manifest)
        return sim_refuse(SIM_INVALID_IMAGE, "%s", dlerror());
    char *text = strdup(manifest);
    sim_status status = text ? read_manifest(module, text) : SIM_OUT_OF_MEMORY;
    free(text);
    return status;
}

sim_status sim_load(int device, const void *image, void **module) {
    SIM_LOCK();
    SIM_TRY(sim_check_device(device));
    if (!image || !module)
        return SIM_INVALID_VALUE;
    sim_module *made = sim_new_object(SIM_MODULE, device, sizeof *made);
    made->object.release = release;
    /* The file stays open, or the loader would take the next one of its number for this. */
    made->file = memfd_create("simulated-module", MFD_CLOEXEC);
    sim_status status = open_module(made, image);
    if (status)
        sim_delete_object(&made->object);
    else
        *module = made;
    return status;
}

sim_status sim_find_function(void *module, const char *name, void **function) {
    SIM_LOCK();
    if (!sim_object_of(SIM_MODULE, module))
        return SIM_INVALID_HANDLE;
    if (!name || !function)
        return SIM_INVALID_VALUE;
    *function = function_of(module, name);
    return *function ? SIM_OK : SIM_NOT_FOUND;
}

sim_status sim_function_limits(void *function, sim_limits *limits) {
    SIM_LOCK();
    const sim_function_record *found = sim_object_of(SIM_FUNCTION, function);
    if (!found)
        return SIM_INVALID_HANDLE;
    *limits = found->limits;
    return SIM_OK;
}

sim_status sim_allow_shared(void *function, int bytes) {
    SIM_LOCK();
    sim_function_record *found = sim_object_of(SIM_FUNCTION, function);
    if (!found)
        return SIM_INVALID_HANDLE;
    if (bytes < 0 || bytes > max_block_shared(found->object.device) - found->limits.static_shared)
        return sim_refuse(SIM_INVALID_VALUE, "a block cannot have %d bytes of shared memory",
                          bytes);
    found->limits.max_dynamic_shared = bytes;
    return SIM_OK;
}
