/* hipRTC and NVRTC, whose calls match one for one. */
#ifndef KG_DEVICE_RTC_H
#define KG_DEVICE_RTC_H

#include "device/compilers.h"
#include "device/library.h"

/* How to find one vendor's compiler. */
typedef struct {
    const char *variable;    /* names a library to use instead of searching */
    const kg_words *files;   /* sonames, best first */
    const kg_words *folders; /* where to look for each */
    bool (*knows)(void *library, const kg_target *target);
} kg_rtc_search;

/* The first library that knows the target. Fails with KGEN_NOT_FOUND where the search finds none,
 * and with KGEN_COMPILE where the variable names one that will not do. */
kgen_status kg_rtc_find(const kg_rtc_search *search, const kg_target *target, void **library);

/* The caller frees `log`, which is set on success only. */
kgen_status kg_rtc_compile(kg_backend backend, void *library, const char *source,
                           const kg_words *options, kg_bytes *code, char **log);

#endif
