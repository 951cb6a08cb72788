#include "client/devices.h"

#include "client/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef struct kg_device_alias {
    struct kg_device_alias *next;
    int threads;
    char name[KG_DEVICE_NAME_SIZE]; /* empty for the default */
} alias;

typedef struct kg_loaded_code {
    kg_hash hash;
    kg_module *module;
    struct kg_loaded_code *twin; /* a spare copy; see add_code */
    UT_hash_handle hh;
} loaded_code;

static kg_client_device *find_alias(kg_client_device *devices, const char *name, int threads) {
    for (kg_client_device *device = devices; device; device = device->next)
        for (const alias *known = device->aliases; known; known = known->next)
            if (known->threads == threads && strcmp(known->name, name) == 0)
                return device;
    return NULL;
}

static kg_client_device *find_same(kg_client_device *devices, const kg_device *opened) {
    for (kg_client_device *device = devices; device; device = device->next)
        if (kg_device_is_same(device->device, opened))
            return device;
    return NULL;
}

/* Takes `opened`, unless the list has the same device under another name. Needs the lock. */
static kgen_status add_alias(kg_client_device **devices, const char *name, int threads,
                             kg_device **opened, kg_client_device **device) {
    *device = find_same(*devices, *opened);
    if (!*device) {
        if (!(*device = malloc(sizeof **device)))
            return kg_fail_memory();
        **device = (kg_client_device){.device = *opened, .next = *devices};
        *devices = *device;
        *opened = NULL;
    }
    alias *added = malloc(sizeof *added);
    if (!added)
        return kg_fail_memory();
    *added = (alias){.next = (*device)->aliases, .threads = threads};
    snprintf(added->name, sizeof added->name, "%s", name);
    (*device)->aliases = added;
    return KGEN_OK;
}

/* Opens outside the lock: starting a GPU runtime takes seconds, and may fork. */
kgen_status kg_devices_get(kg_client_device **devices, const char *name, int threads,
                           kg_client_device **device) {
    const char *spelled = name ? name : "";
    kg_lock();
    *device = name && !*name ? NULL : find_alias(*devices, spelled, threads);
    kg_unlock();
    if (*device)
        return KGEN_OK;
    kg_device *opened;
    KG_TRY(kg_device_open(name, threads, &opened));
    kg_lock();
    kgen_status status = add_alias(devices, spelled, threads, &opened, device);
    kg_unlock();
    kg_device_close(opened);
    return status;
}

static void close_device(kg_client_device *device) {
    loaded_code *code = device->code;
    HASH_CLEAR(hh, device->code);
    for (loaded_code *next; code; code = next) {
        next = code->hh.next;
        for (loaded_code *twin; code; code = twin) {
            twin = code->twin;
            kg_module_unload(code->module);
            free(code);
        }
    }
    for (alias *known = device->aliases, *next; known; known = next) {
        next = known->next;
        free(known);
    }
    kg_device_close(device->device);
    free(device);
}

void kg_devices_close(kg_client_device *devices) {
    for (kg_client_device *next; devices; devices = next) {
        next = devices->next;
        close_device(devices);
    }
}

kg_module *kg_devices_find_code(kg_client_device *device, const kg_hash *hash) {
    loaded_code *code;
    kg_lock();
    HASH_FIND_STR(device->code, hash->hex, code);
    kg_unlock();
    return code ? code->module : NULL;
}

/* Where threads raced to load one code, all get the first copy. The others stay loaded until
 * kgen_close, since unloading waits for the device. Needs the lock. */
static bool add_code(kg_client_device *device, const kg_hash *hash, kg_module **module) {
    loaded_code *first, *code = malloc(sizeof *code);
    if (!code)
        return false;
    *code = (loaded_code){.hash = *hash, .module = *module};
    HASH_FIND_STR(device->code, hash->hex, first);
    if (first) {
        code->twin = first->twin;
        first->twin = code;
        *module = first->module;
        return true;
    }
    HASH_ADD_STR(device->code, hash.hex, code);
    if (code->hh.tbl)
        return true;
    free(code);
    return false;
}

/* The CPU's code loads under the lock, so that no fork copies the dynamic loader halfway through.
 * A GPU's does not: loading may wait for running kernels, and they for another thread's lookup. */
static kgen_status load_module(kg_device *device, const kg_bytes *code, kg_module **module) {
    if (kg_device_target(device)->backend != KG_CPU)
        return kg_module_load(device, code->data, code->size, module);
    kg_lock();
    kgen_status status = kg_module_load(device, code->data, code->size, module);
    kg_unlock();
    return status;
}

kgen_status kg_devices_load_code(kg_client_device *device, const kg_hash *hash,
                                 const kg_bytes *code, kg_module **module) {
    KG_TRY(load_module(device->device, code, module));
    kg_lock();
    bool added = add_code(device, hash, module);
    kg_unlock();
    if (added)
        return KGEN_OK;
    kg_module_unload(*module);
    return kg_fail_memory();
}
