#include "device/rtc.h"

#include "device/process.h"
#include "device/vendor_api.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef struct {
    KG_RTC_CALLS(KG_TWIN_POINTER)
} rtc_calls;

#define HIP_SYMBOL(name, hip_name, ...) {#hip_name, offsetof(rtc_calls, name)},
#define CUDA_SYMBOL(name, hip_name, cuda_name, ...) {#cuda_name, offsetof(rtc_calls, name)},

static const kg_symbol hip_symbols[] = {KG_RTC_CALLS(HIP_SYMBOL){NULL, 0}};
static const kg_symbol cuda_symbols[] = {KG_RTC_CALLS(CUDA_SYMBOL){NULL, 0}};

kgen_status kg_rtc_find(const kg_rtc_search *search, const kg_target *target, void **library) {
    const char *chosen = getenv(search->variable);
    if (chosen && *chosen) {
        *library = kg_library_open("", chosen);
        if (!*library)
            return kg_fail(KGEN_COMPILE, "%s: %s", search->variable, dlerror());
        if (!search->knows(*library, target))
            return kg_fail(KGEN_COMPILE, "%s: %s cannot compile for %s", search->variable, chosen,
                           target->arch);
        return KGEN_OK;
    }
    for (int file = 0; file < search->files->count; file++)
        for (int folder = 0; folder < search->folders->count; folder++) {
            *library = kg_library_open(search->folders->words[folder], search->files->words[file]);
            if (*library && search->knows(*library, target))
                return KGEN_OK;
        }
    return KGEN_NOT_FOUND;
}

/* Gives what a pair of calls measures and then copies, followed by a NUL. */
static kgen_status fetch(void *program, int (*measure)(void *, size_t *),
                         int (*copy)(void *, char *), kg_bytes *bytes) {
    size_t size = 0;
    if (measure(program, &size) != 0)
        return kg_fail(KGEN_COMPILE, "the compiler keeps its output back");
    char *data = calloc(size + 1, 1);
    if (!data)
        return kg_fail_memory();
    if (size > 0 && copy(program, data) != 0) {
        free(data);
        return kg_fail(KGEN_COMPILE, "the compiler keeps its output back");
    }
    *bytes = (kg_bytes){data, size};
    return KGEN_OK;
}

static kgen_status explain_failure(const char *title, int error, const char *log) {
    if (*log)
        return kg_fail(KGEN_COMPILE, "%s failed: %s", title, kg_log_from_error(log));
    return kg_fail(KGEN_COMPILE, "%s failed with error %d and no log; can it write to TMPDIR?",
                   title, error);
}

kgen_status kg_rtc_compile(kg_backend backend, void *library, const char *source,
                           const kg_words *options, kg_bytes *code, char **log) {
    const char *title = backend == KG_HIP ? "hipRTC" : "NVRTC";
    rtc_calls rtc;
    if (kg_library_bind(library, backend == KG_HIP ? hip_symbols : cuda_symbols, &rtc) != KGEN_OK)
        return KGEN_COMPILE;
    void *program;
    int error = rtc.create(&program, source, "kernel.cu", 0, NULL, NULL);
    if (error)
        return kg_fail(KGEN_COMPILE, "%s cannot start: error %d", title, error);

    error = rtc.compile(program, options->count, options->words);
    kg_bytes printed = {0};
    kgen_status status = fetch(program, rtc.log_size, rtc.log, &printed);
    if (status == KGEN_OK && error)
        status = explain_failure(title, error, printed.data);
    if (status == KGEN_OK)
        status = fetch(program, rtc.code_size, rtc.code, code);
    rtc.destroy(&program);
    if (status == KGEN_OK)
        *log = printed.data;
    else
        free(printed.data);
    return status;
}
