/* CUDA source to a cubin, with NVRTC. */
#include "device/resources.h"
#include "device/rtc.h"
#include "device/vendor_api.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    KG_NVRTC_CALLS(KG_CALL_POINTER)
} nvrtc_calls;

#define SYMBOL(name, nvrtc_name, ...) {#nvrtc_name, offsetof(nvrtc_calls, name)},
static const kg_symbol symbols[] = {KG_NVRTC_CALLS(SYMBOL){NULL, 0}};

enum { NEWEST_MAJOR = 13, OLDEST_MAJOR = 12, MAX_ARCHS = 64 };

static bool nvrtc_knows(void *library, const kg_target *target) {
    nvrtc_calls nvrtc;
    int count, archs[MAX_ARCHS];
    if (strncmp(target->arch, "sm_", 3) != 0 ||
        kg_library_bind(library, symbols, &nvrtc) != KGEN_OK || nvrtc.arch_count(&count) != 0 ||
        count > MAX_ARCHS || nvrtc.archs(archs) != 0)
        return false;
    long wanted = strtol(target->arch + 3, NULL, 10);
    for (int i = 0; i < count; i++)
        if (archs[i] == wanted)
            return true;
    return false;
}

/* A driver loads the cubins of its own major version and of older ones. */
static kgen_status find_nvrtc(const kg_target *target, void **library) {
    int newest = target->uuid[0] ? (int)target->runtime_version / 100 : NEWEST_MAJOR;
    kg_words files = {0}, folders = {0};
    for (int major = newest; major >= OLDEST_MAJOR; major--)
        kg_words_add(&files, "libnvrtc.so.%d", major);
    kg_words_add(&files, "libnvrtc.so.11.2"); /* the soname of every release from 11.2 to 11.8 */
    kg_library_folders(KG_CUDA, &folders);
    kgen_status status =
        kg_rtc_find(&(kg_rtc_search){"KGEN_NVRTC", &files, &folders, nvrtc_knows}, target, library);
    if (status != KGEN_NOT_FOUND)
        return status;
    return kg_fail(KGEN_COMPILE,
                   "no NVRTC of CUDA %d or older knows %s: install one, and set CUDA_HOME or "
                   "KGEN_NVRTC if the loader does not find it",
                   newest, target->arch);
}

typedef struct {
    void *library;
    int major, minor;
} nvrtc_release;

/* NVRTC opens its builtins by soname and has no run path. Where the loader does not know the
 * toolkit's folder, it finds them only if they are loaded already. */
static kgen_status open_nvrtc(const kg_target *target, nvrtc_release *release) {
    nvrtc_calls nvrtc;
    *release = (nvrtc_release){0};
    KG_TRY(find_nvrtc(target, &release->library));
    KG_TRY(kg_library_bind(release->library, symbols, &nvrtc));
    nvrtc.version(&release->major, &release->minor);
    char path[PATH_MAX], builtins[48];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", release->major,
             release->minor);
    if (kg_library_file(release->library, path))
        kg_library_open(dirname(path), builtins);
    return KGEN_OK;
}

static kgen_status cuda_compiler_name(const kg_target *target, char name[KG_COMPILER_NAME_SIZE]) {
    nvrtc_release nvrtc;
    KG_TRY(open_nvrtc(target, &nvrtc));
    snprintf(name, KG_COMPILER_NAME_SIZE, "NVRTC %d.%d", nvrtc.major, nvrtc.minor);
    return KGEN_OK;
}

static kgen_status cuda_compile(const kg_target *target, const char *source, const char *options,
                                kg_bytes *code, kg_resources *resources) {
    nvrtc_release nvrtc;
    KG_TRY(open_nvrtc(target, &nvrtc));
    kg_words words = {0};
    kg_words_add(&words, "--gpu-architecture=%s", target->arch);
    kg_words_split(&words, "-std=c++17 --ptxas-options=-v");
    /* An answer from NVRTC's cache comes without the log that names the resources. */
    if (100 * nvrtc.major + nvrtc.minor >= 1209)
        kg_words_split(&words, "--no-cache");
    kg_words_split(&words, options);
    char *log;
    KG_TRY(kg_rtc_compile(KG_CUDA, nvrtc.library, source, &words, code, &log));
    *resources = kg_resources_of_ptxas_log(log);
    free(log);
    return KGEN_OK;
}

const kg_compiler kg_cuda_compiler = {cuda_compiler_name, cuda_compile};
