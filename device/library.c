#include "device/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *stem;
    char path[PATH_MAX];
} search;

static int note_match(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    search *wanted = context;
    const char *name = basename(object->dlpi_name);
    size_t length = strlen(wanted->stem);
    if (strncmp(name, wanted->stem, length) == 0 && strchr(".-", name[length]))
        snprintf(wanted->path, sizeof wanted->path, "%s", object->dlpi_name);
    return 0;
}

void *kg_library_loaded(const char *stem) {
    search wanted = {.stem = stem};
    dl_iterate_phdr(note_match, &wanted);
    return wanted.path[0] ? dlopen(wanted.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void kg_library_folders(kg_backend backend, kg_words *folders) {
    const char *root = secure_getenv(backend == KG_HIP ? "ROCM_PATH" : "CUDA_HOME");
    kg_words_split_at(folders, secure_getenv("LD_LIBRARY_PATH"), ":");
    if (!root || !*root)
        root = backend == KG_HIP ? "/opt/rocm" : "/usr/local/cuda";
    kg_words_add(folders, "%s/lib", root);
    kg_words_add(folders, "%s/lib64", root);
    kg_words_add(folders, "%s", "");
}

void *kg_library_open(const char *folder, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", name);
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

bool kg_library_file(void *library, char path[PATH_MAX]) {
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
}

kgen_status kg_library_bind(void *library, const kg_symbol symbols[], void *table) {
    for (const kg_symbol *symbol = symbols; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return kg_fail(KGEN_NO_DEVICE, "%s", dlerror());
        memcpy((char *)table + symbol->offset, &address, sizeof address);
    }
    return KGEN_OK;
}
