/* Describes the CPU. */
#include "core/util.h"
#include "device/cpu.h"
#include "device/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { AVX2 = 1, AVX_VNNI = 2, AVX512 = 4, AVX512_VNNI = 8, AVX512_BF16 = 16 };

#define AVX2_OPTIONS "-mavx2 -mfma -mf16c"
#define AVX512_OPTIONS AVX2_OPTIONS " -mavx512f -mavx512bw -mavx512dq -mavx512vl"

/* From the least capable to the most. */
static const struct {
    const char *name;
    unsigned needs;
    const char *options;
} levels[] = {
    {"portable", 0, ""},
    {"avx2", AVX2, AVX2_OPTIONS},
    {"avx2-vnni", AVX2 | AVX_VNNI, AVX2_OPTIONS " -mavxvnni"},
    {"avx512", AVX2 | AVX512, AVX512_OPTIONS},
    {"avx512-vnni", AVX2 | AVX512 | AVX512_VNNI, AVX512_OPTIONS " -mavx512vnni"},
    {"avx512-bf16", AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16,
     AVX512_OPTIONS " -mavx512vnni -mavx512bf16"},
};

#ifdef __x86_64__
#include <cpuid.h>

/* The builtin also checks that the system saves the registers; clang 14's lacks two names. */
static unsigned cpu_features(void) {
    unsigned eax, ebx, ecx, edx, features = 0;
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C))
        features |= AVX2;
    if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & (1U << 4)))
        features |= AVX_VNNI;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        features |= AVX512;
    if (__builtin_cpu_supports("avx512vnni"))
        features |= AVX512_VNNI;
    if (__builtin_cpu_supports("avx512bf16"))
        features |= AVX512_BF16;
    return features;
}
#else
static unsigned cpu_features(void) {
    return 0;
}
#endif

static int level_named(const char *name) {
    for (int level = 0; level < KG_COUNT(levels); level++)
        if (strcasecmp(name, levels[level].name) == 0)
            return level;
    return -1;
}

const char *kg_cpu_isa_options(const char *arch) {
    int level = level_named(arch);
    return level < 0 ? NULL : levels[level].options;
}

/* The best level up to `level` that needs only `features`. */
static void choose_level(int level, unsigned features, kg_target *target) {
    while (levels[level].needs & ~features)
        level--;
    snprintf(target->arch, sizeof target->arch, "%s", levels[level].name);
}

bool kg_cpu_limit_isa(kg_target *target, const char *level) {
    int ours = level_named(target->arch), theirs = level_named(level);
    if (ours < 0 || theirs < 0)
        return false;
    choose_level((int)kg_min(ours, theirs), levels[ours].needs & levels[theirs].needs, target);
    return true;
}

static kgen_status describe_isa(kg_target *target) {
    const char *cap = getenv("KGEN_CPU_ISA");
    int level = cap && *cap ? level_named(cap) : KG_COUNT(levels) - 1;
    if (level < 0)
        return kg_fail(KGEN_INVALID,
                       "KGEN_CPU_ISA is \"%.40s\": use portable, avx2, avx2-vnni, avx512, "
                       "avx512-vnni or avx512-bf16",
                       cap);
    choose_level(level, cpu_features(), target);
    return KGEN_OK;
}

static kgen_status describe_threads(int threads, kg_target *target) {
    const char *setting = getenv("KGEN_THREADS");
    if (threads < 0 || threads > KG_MAX_THREADS)
        return kg_fail(KGEN_INVALID, "\"threads\" is %d: use 1 to %d", threads, KG_MAX_THREADS);
    target->units = threads;
    if (threads == 0 && setting && *setting) {
        char *end;
        target->units = strtol(setting, &end, 10);
        if (*end || target->units < 0 || target->units > KG_MAX_THREADS)
            return kg_fail(KGEN_INVALID, "KGEN_THREADS is \"%.40s\": use 1 to %d", setting,
                           KG_MAX_THREADS);
    }
    if (target->units == 0)
        target->units = kg_min(kg_host_cpus(), KG_MAX_THREADS);
    return KGEN_OK;
}

#define CPU0 "/sys/devices/system/cpu/cpu0/"

/* The kernel knows what one core sees; on AMD, glibc gives the L3 of the whole package. */
static void describe_caches(kg_target *target) {
    static const int names[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE,
                                _SC_LEVEL3_CACHE_SIZE};
    for (int level = 0; level < 3; level++)
        target->cache_bytes[level] = kg_max(0, sysconf(names[level]));
    for (int index = 0; index < 4; index++) {
        char path[80], type[16];
        snprintf(path, sizeof path, CPU0 "cache/index%d/type", index);
        if (!kg_host_field(path, "", type, sizeof type) || strcmp(type, "Instruction") == 0)
            continue;
        snprintf(path, sizeof path, CPU0 "cache/index%d/level", index);
        int64_t level = kg_host_number(path, "", 0);
        snprintf(path, sizeof path, CPU0 "cache/index%d/size", index);
        int64_t kib = kg_host_number(path, "", 0);
        if (level >= 1 && level <= 3 && kib > 0)
            target->cache_bytes[level - 1] = 1024 * kib;
    }
}

/* Some virtual machines and most Arm systems give numbers but no name. */
static void describe_product(kg_target *target) {
    static const char info[] = "/proc/cpuinfo";
    char *product = target->product;
    if (!kg_host_field(info, "model name", product, sizeof target->product) ||
        strcmp(product, "unknown") == 0) {
        struct utsname system;
        char maker[24] = "", family[8] = "", model[8] = "";
        uname(&system);
        kg_host_field(info, "vendor_id", maker, sizeof maker);
        kg_host_field(info, "CPU implementer", maker, sizeof maker);
        kg_host_field(info, "cpu family", family, sizeof family);
        kg_host_field(info, "CPU architecture", family, sizeof family);
        kg_host_field(info, "model\t", model, sizeof model);
        kg_host_field(info, "CPU part", model, sizeof model);
        snprintf(product, sizeof target->product, "%.16s %s %s-%s", system.machine, maker, family,
                 model);
    }
    for (size_t end = strlen(product); end > 0 && product[end - 1] == ' '; end--)
        product[end - 1] = '\0';
    target->clock_mhz = kg_host_number(CPU0 "cpufreq/cpuinfo_max_freq", "", 0) / 1000;
    if (target->clock_mhz == 0)
        target->clock_mhz = kg_host_number(info, "cpu MHz", 0);
}

kgen_status kg_cpu_describe(int threads, kg_target *target) {
    *target = (kg_target){.backend = KG_CPU, .memory_bytes = kg_host_memory()};
    KG_TRY(describe_isa(target));
    KG_TRY(describe_threads(threads, target));
    describe_caches(target);
    describe_product(target);
    return KGEN_OK;
}
