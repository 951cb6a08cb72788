/* HIP source to a code object: with a hipRTC that knows the target, or else with clang. */
#include "core/util.h"
#include "device/process.h"
#include "device/resources.h"
#include "device/rtc.h"
#include "device/vendor_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    KG_COMGR_CALLS(KG_CALL_POINTER)
} comgr_calls;

#define SYMBOL(name, comgr_name, ...) {#comgr_name, offsetof(comgr_calls, name)},
static const kg_symbol comgr_symbols[] = {KG_COMGR_CALLS(SYMBOL){NULL, 0}};

/* hiprtcVersion says 9.0 in every release, so the version comes from the file's name. */
typedef struct {
    char folder[PATH_MAX];
    char version[48]; /* what follows ".so." */
    int release;      /* major * 100 + minor */
} hiprtc_file;

static void identify(void *library, hiprtc_file *file) {
    *file = (hiprtc_file){0};
    if (!kg_library_file(library, file->folder))
        return;
    char *name = strrchr(file->folder, '/'), *rest;
    *name++ = '\0';
    const char *suffix = strstr(name, ".so.");
    snprintf(file->version, sizeof file->version, "%s", suffix ? suffix + 4 : name);
    file->release = 100 * (int)strtol(file->version, &rest, 10);
    if (*rest == '.')
        file->release += (int)strtol(rest + 1, NULL, 10);
}

/* The comgr that `library` will open, by soname, at its first compile. NULL where that soname is
 * taken by the comgr of another release, which it must not be given. */
static void *comgr_of(void *library) {
    if (dlsym(library, "amd_comgr_get_isa_count"))
        return library;
    hiprtc_file file;
    identify(library, &file);
    const char *soname = file.release >= 604 ? "libamd_comgr.so.3" : "libamd_comgr.so.2";
    char beside[PATH_MAX + 32];
    snprintf(beside, sizeof beside, "%s/%s", file.folder, soname);
    if (access(beside, R_OK) != 0)
        return kg_library_open("", soname);
    void *loaded = kg_library_loaded(soname);
    if (!loaded)
        return kg_library_open("", beside);
    return loaded == dlopen(beside, RTLD_LAZY | RTLD_NOLOAD) ? loaded : NULL;
}

/* hipRTC aborts on a target that it does not know. */
static bool hiprtc_knows(void *library, const kg_target *target) {
    void *comgr_library = comgr_of(library);
    comgr_calls comgr;
    size_t count = 0;
    if (!comgr_library || kg_library_bind(comgr_library, comgr_symbols, &comgr) != KGEN_OK ||
        comgr.isa_count(&count) != 0)
        return false;
    char wanted[64];
    snprintf(wanted, sizeof wanted, "amdgcn-amd-amdhsa--%s", target->arch);
    for (size_t i = 0; i < count; i++) {
        const char *name;
        if (comgr.isa_name(i, &name) == 0 && strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

/* Where scripts/setup puts a hipRTC newer than Debian's. */
static void add_tools_folders(kg_words *folders) {
    const char *tools = getenv("KGEN_TOOLS"), *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (tools && *tools)
        kg_words_add(folders, "%s/rocm6/lib", tools);
    else if (cache && *cache)
        kg_words_add(folders, "%s/kgen-tools/rocm6/lib", cache);
    else if (home && *home)
        kg_words_add(folders, "%s/.cache/kgen-tools/rocm6/lib", home);
}

static void add_hiprtc_file(kg_words *files, int major) {
    kg_words_add(files, major == 5 ? "libamdhip64.so.%d" : "libhiprtc.so.%d", major);
}

static const char *const clangs[] = {"clang-22", "clang"};

static bool clang_knows(const char *clang, const kg_target *target) {
    char options[128], line[8];
    snprintf(options, sizeof options, "--target=amdgcn-amd-amdhsa -mcpu=%s -nogpulib -E -x c -",
             target->arch);
    return kg_process_ask(clang, options, line, sizeof line) == KGEN_OK;
}

/* One of the two is NULL. */
typedef struct {
    void *hiprtc;
    const char *clang;
} hip_toolchain;

/* A device's own release of hipRTC comes first, and then the newest. */
static kgen_status find_toolchain(const kg_target *target, hip_toolchain *toolchain) {
    *toolchain = (hip_toolchain){0};
    if (strncmp(target->arch, "gfx", 3) != 0 || strchr(target->arch, ' '))
        return kg_fail(KGEN_COMPILE, "\"%s\" is not an AMD architecture", target->arch);
    kg_words files = {0}, folders = {0};
    if (target->uuid[0])
        add_hiprtc_file(&files, (int)target->runtime_version / 100);
    for (int major = 7; major >= 5; major--)
        add_hiprtc_file(&files, major);
    kg_library_folders(KG_HIP, &folders);
    add_tools_folders(&folders);
    kgen_status status =
        kg_rtc_find(&(kg_rtc_search){"KGEN_HIPRTC", &files, &folders, hiprtc_knows}, target,
                    &toolchain->hiprtc);
    if (status != KGEN_NOT_FOUND)
        return status;
    for (int i = 0; i < KG_COUNT(clangs); i++)
        if (clang_knows(clangs[i], target)) {
            *toolchain = (hip_toolchain){.clang = clangs[i]};
            return KGEN_OK;
        }
    return kg_fail(KGEN_COMPILE,
                   "no hipRTC or clang knows %s: install a ROCm that does, and set ROCM_PATH or "
                   "KGEN_HIPRTC if the loader does not find it",
                   target->arch);
}

static kgen_status hip_compiler_name(const kg_target *target, char name[KG_COMPILER_NAME_SIZE]) {
    hip_toolchain toolchain;
    KG_TRY(find_toolchain(target, &toolchain));
    if (toolchain.clang)
        return kg_process_ask(toolchain.clang, "--version", name, KG_COMPILER_NAME_SIZE);
    hiprtc_file file;
    identify(toolchain.hiprtc, &file);
    snprintf(name, KG_COMPILER_NAME_SIZE, "hipRTC %s", file.version);
    return KGEN_OK;
}

static void add_common_options(const kg_target *target, kg_words *words) {
    kg_words_add(words, "--offload-arch=%s%s", target->arch, target->features);
    kg_words_add(words, "-mcode-object-version=%d", kg_target_code_object_version(target));
    kg_words_split(words, "-O3 -std=c++17");
}

static kgen_status compile_with_hiprtc(void *library, const kg_target *target, const char *source,
                                       const char *options, kg_bytes *code) {
    hiprtc_file file;
    identify(library, &file);
    kg_words words = {0};
    add_common_options(target, &words);
    if (file.release >= 600)
        kg_words_add(&words, "-fuse-cuid=none"); /* else each compile gives different bytes */
    if (file.release >= 603)
        kg_words_add(&words, "--hiprtc-no-builtin-header"); /* saves over half of the time */
    kg_words_split(&words, options);
    char *log;
    KG_TRY(kg_rtc_compile(KG_HIP, library, source, &words, code, &log));
    free(log);
    return KGEN_OK;
}

static kgen_status compile_with_clang(const char *clang, const kg_target *target,
                                      const char *source, const char *options, kg_bytes *code) {
    kg_words command = {0};
    kg_words_add(&command, "%s", clang);
    add_common_options(target, &command);
    kg_words_split(&command, "--offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc "
                             "-fuse-cuid=none");
    kg_words_split(&command, options);
    /* lld replaces a named output by renaming, which a file in memory does not allow. */
    kg_words_split(&command, "-x hip - -o -");
    return kg_process_filter(&command, source, strlen(source), code);
}

static kgen_status hip_compile(const kg_target *target, const char *source, const char *options,
                               kg_bytes *code, kg_resources *resources) {
    hip_toolchain toolchain;
    KG_TRY(find_toolchain(target, &toolchain));
    KG_TRY(toolchain.clang ? compile_with_clang(toolchain.clang, target, source, options, code)
                           : compile_with_hiprtc(toolchain.hiprtc, target, source, options, code));
    *resources = kg_resources_of_code_object(code->data, code->size);
    return KGEN_OK;
}

const kg_compiler kg_hip_compiler = {hip_compiler_name, hip_compile};
