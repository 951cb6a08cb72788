#include "kernels/gpu/arch.h"

#include "core/util.h"
#include "kernels/solver.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define CDNA .backend = KG_HIP, .generation = 9, .wave_size = 64, .register_granule = 8, \
    .register_file = 512, .lane_registers = 512, .simd_waves = 8, .l2_rate = 32, \
    .buffer_format = 0x00020000, .unaligned_access = true
#define RDNA .backend = KG_HIP, .wave_size = 32, .dies = 1, .block_shared_kib = 64, \
    .unit_shared_kib = 128, .lane_registers = 256, .simd_waves = 16, .l2_rate = 48, \
    .wide_read_banks = 32, .unaligned_access = true
#define CUDA .backend = KG_CUDA, .wave_size = 32, .dies = 1, .register_file = 512, \
    .register_granule = 8, .lane_registers = 255, .l2_rate = 32, .wide_read_banks = 32
#define AMPERE CUDA, .copy_bytes = 16, .matrix_loads = true, .transposed_reads = true
#define LDS_64K .block_shared_kib = 64, .unit_shared_kib = 64, .wide_read_banks = 32, \
    .wide_read_lanes = {1, 2, 20}

static const kg_gpu_arch archs[] = {
    {"gfx908", CDNA, LDS_64K, .families = KG_MFMA | KG_MFMA_CDNA1 | KG_MFMA_I8,
     .units = 120, .clock_mhz = 1502, .memory_gb = 32, .memory_gb_per_s = 1229, .l2_kib = 8192,
     .dies = 1, .vector_rate = 64, .matrix_rate = 512},
    {"gfx90a", CDNA, LDS_64K, .families = KG_MFMA | KG_MFMA_BF16 | KG_MFMA_I8,
     .units = 110, .clock_mhz = 1700, .memory_gb = 64, .memory_gb_per_s = 1638, .l2_kib = 8192,
     .dies = 1, .vector_rate = 64, .matrix_rate = 512, .copy_bytes = 4},
    {"gfx942", CDNA, LDS_64K, .families = KG_MFMA | KG_MFMA_BF16 | KG_MFMA_CDNA3 | KG_MFMA_FNUZ,
     .units = 304, .clock_mhz = 2100, .memory_gb = 192, .memory_gb_per_s = 5300, .l2_kib = 4096,
     .dies = 8, .vector_rate = 64, .matrix_rate = 1024, .copy_bytes = 4},
    {"gfx950", CDNA, .families = KG_MFMA | KG_MFMA_CDNA4,
     .units = 256, .clock_mhz = 2400, .memory_gb = 288, .memory_gb_per_s = 8000, .l2_kib = 4096,
     .dies = 8, .block_shared_kib = 160, .unit_shared_kib = 160, .vector_rate = 64,
     .matrix_rate = 2048, .wide_read_banks = 64, .wide_read_lanes = {1, 2, 12, 20},
     .copy_bytes = 16, .transposed_reads = true},
    {"gfx1100 gfx1101 gfx1151", RDNA, .generation = 11, .families = KG_WMMA_RDNA3,
     .units = 48, .clock_mhz = 2500, .memory_gb = 24, .memory_gb_per_s = 960, .l2_kib = 6144,
     .register_file = 1536, .register_granule = 24, .vector_rate = 192, .matrix_rate = 512,
     .wide_read_lanes = {1, 2, 20}, .buffer_format = 0x31004000},
    {"gfx1102 gfx1103 gfx1150 gfx1152 gfx1153", RDNA, .generation = 11, .families = KG_WMMA_RDNA3,
     .units = 16, .clock_mhz = 2600, .memory_gb = 8, .memory_gb_per_s = 288, .l2_kib = 2048,
     .register_file = 1024, .register_granule = 16, .vector_rate = 192, .matrix_rate = 512,
     .wide_read_lanes = {1, 2, 20}, .buffer_format = 0x31004000},
    {"gfx1201 gfx1200", RDNA, .generation = 12, .families = KG_WMMA_RDNA4,
     .units = 32, .clock_mhz = 2970, .memory_gb = 16, .memory_gb_per_s = 640, .l2_kib = 8192,
     .register_file = 1536, .register_granule = 24, .vector_rate = 192, .matrix_rate = 1024,
     .buffer_format = 0x31004000},
    {"gfx1030 gfx1031 gfx1032 gfx1034 gfx1035 gfx1036", RDNA, .generation = 10,
     .units = 40, .clock_mhz = 2250, .memory_gb = 16, .memory_gb_per_s = 512, .l2_kib = 4096,
     .register_file = 1024, .register_granule = 16, .vector_rate = 128,
     .wide_read_lanes = {1, 2, 20}, .buffer_format = 0x31014000},
    {"sm_80", AMPERE, .generation = 8, .families = KG_MMA,
     .units = 108, .clock_mhz = 1410, .memory_gb = 80, .memory_gb_per_s = 2039, .l2_kib = 40960,
     .block_shared_kib = 163, .unit_shared_kib = 164, .simd_waves = 16, .vector_rate = 64,
     .matrix_rate = 1024},
    {"sm_86 sm_87", AMPERE, .generation = 8, .families = KG_MMA,
     .units = 84, .clock_mhz = 1740, .memory_gb = 48, .memory_gb_per_s = 696, .l2_kib = 6144,
     .block_shared_kib = 99, .unit_shared_kib = 100, .simd_waves = 12, .vector_rate = 128,
     .matrix_rate = 512},
    /* Ada's fp8 instruction is left out: it keeps only 14 bits of a sum, over the whole of k. */
    {"sm_89", AMPERE, .generation = 8, .families = KG_MMA,
     .units = 142, .clock_mhz = 2520, .memory_gb = 48, .memory_gb_per_s = 864, .l2_kib = 98304,
     .block_shared_kib = 99, .unit_shared_kib = 100, .simd_waves = 12, .vector_rate = 128,
     .matrix_rate = 512},
    {"sm_120 sm_121", AMPERE, .generation = 8, .families = KG_MMA | KG_MMA_FP8,
     .units = 142, .clock_mhz = 2520, .memory_gb = 48, .memory_gb_per_s = 864, .l2_kib = 98304,
     .block_shared_kib = 99, .unit_shared_kib = 100, .simd_waves = 12, .vector_rate = 128,
     .matrix_rate = 512},
    /* mma.sync reaches about two thirds of Hopper's peak. */
    {"sm_90a sm_90", AMPERE, .generation = 9, .families = KG_MMA | KG_MMA_FP8,
     .units = 132, .clock_mhz = 1830, .memory_gb = 80, .memory_gb_per_s = 3350, .l2_kib = 51200,
     .block_shared_kib = 227, .unit_shared_kib = 228, .simd_waves = 16, .vector_rate = 128,
     .matrix_rate = 1360},
    {"sm_100 sm_103 sm_110", AMPERE, .generation = 10, .families = KG_MMA | KG_MMA_FP8,
     .units = 148, .clock_mhz = 1965, .memory_gb = 180, .memory_gb_per_s = 8000, .l2_kib = 129024,
     .block_shared_kib = 227, .unit_shared_kib = 228, .simd_waves = 16, .vector_rate = 128,
     .matrix_rate = 1024},
};

/* For every other GPU, by backend. */
static const kg_gpu_arch others[] = {
    [KG_HIP] = {"", .backend = KG_HIP, .wave_size = 64, .units = 60, .clock_mhz = 1725,
     .memory_gb = 16, .memory_gb_per_s = 1024, .l2_kib = 4096, .dies = 1, .block_shared_kib = 64,
     .unit_shared_kib = 64, .register_file = 256, .register_granule = 4, .lane_registers = 256,
     .simd_waves = 10, .vector_rate = 64, .l2_rate = 32, .wide_read_banks = 32},
    [KG_CUDA] = {"", CUDA, .units = 80, .clock_mhz = 1530, .memory_gb = 16, .memory_gb_per_s = 900,
     .l2_kib = 6144, .block_shared_kib = 48, .unit_shared_kib = 64, .simd_waves = 8,
     .vector_rate = 64},
};
/* clang-format on */

enum { BANKS = 32, BANK_BYTES = 4, LAUNCH_US = 3 };

static const kg_gpu_arch *find(const char *name) {
    size_t length = strlen(name);
    for (int at = 0; at < KG_COUNT(archs); at++) {
        for (const char *word = archs[at].names; *word; word += strspn(word, " ")) {
            size_t word_length = strcspn(word, " ");
            if (word_length == length && memcmp(word, name, length) == 0)
                return &archs[at];
            word += word_length;
        }
    }
    return NULL;
}

const kg_gpu_arch *kg_gpu_arch_of(const kg_target *target) {
    /* The cost model asks many times for each tiling. */
    static _Thread_local char name[sizeof target->arch];
    static _Thread_local const kg_gpu_arch *arch;
    if (memcmp(name, target->arch, sizeof name) != 0) {
        memcpy(name, target->arch, sizeof name);
        arch = find(name);
    }
    if (arch && arch->backend == target->backend && arch->wave_size == target->wave_size)
        return arch;
    return &others[target->backend == KG_CUDA ? KG_CUDA : KG_HIP];
}

/* Whether `name` is `prefix` and then from `least` to four digits, which may be hexadecimal. */
static bool is_numbered(const char *name, const char *prefix, size_t least) {
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0)
        return false;
    size_t digits = strspn(name + length, "0123456789abcdef");
    return digits >= least && digits <= 4 && name[length + digits] == '\0';
}

bool kg_gpu_target_named(const char *name, kg_target *target) {
    bool is_amd = is_numbered(name, "gfx", 3);
    if (!is_amd && !is_numbered(name, "sm_", 2))
        return false;
    const kg_gpu_arch *arch = find(name);
    if (!arch)
        arch = &others[is_amd ? KG_HIP : KG_CUDA];
    bool is_rdna = is_amd && strlen(name) == strlen("gfx1010");
    *target = (kg_target){
        .backend = arch->backend,
        .units = arch->units,
        .clock_mhz = arch->clock_mhz,
        .memory_bytes = (int64_t)arch->memory_gb << 30,
        .cache_bytes = {0, (int64_t)arch->l2_kib << 10, 0},
        .wave_size = is_rdna ? 32 : arch->wave_size,
        .shared_bytes = (int64_t)arch->block_shared_kib << 10,
        .max_block_threads = 1024,
        .max_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX},
    };
    snprintf(target->arch, sizeof target->arch, "%s", strcmp(name, "sm_90") ? name : "sm_90a");
    snprintf(target->product, sizeof target->product, "a typical %s", target->arch);
    return true;
}

kg_transaction kg_gpu_transaction(const kg_target *target, kg_layout vector, kg_layout threads,
                                  int element_bytes, bool is_read) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(target);
    int bytes = element_bytes << vector.bits;
    int banks = is_read && bytes >= 8 ? arch->wide_read_banks : BANKS;
    int served = (int)kg_min(banks * BANK_BYTES / kg_max(bytes, BANK_BYTES), target->wave_size);
    kg_layout lanes = kg_layout_run(0, kg_log2(served));
    if (is_read && bytes == 16 && arch->wide_read_lanes[0])
        memcpy(lanes.bases, arch->wide_read_lanes, sizeof arch->wide_read_lanes);
    return (kg_transaction){
        .touched = kg_layout_join(vector, kg_layout_compose(threads, lanes)),
        .word_bits = kg_log2(kg_max(1, BANK_BYTES / element_bytes)),
        .row_bits = kg_log2(banks * BANK_BYTES / element_bytes),
    };
}

kg_occupancy kg_gpu_occupancy(const kg_target *target, int64_t threads, int64_t registers,
                              int64_t shared_bytes) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(target);
    int64_t waves = kg_ceil_div(kg_max(threads, 1), target->wave_size);
    int64_t held = kg_round_up(kg_max(registers, 1), arch->register_granule);
    int64_t reserved = target->backend == KG_CUDA ? 1024 : 0; /* the driver's, in every block */
    int64_t unit_shared = kg_max(arch->unit_shared_kib << 10, target->shared_bytes + reserved);
    int64_t by_registers = arch->register_file / held * KG_GPU_SIMDS / waves;
    int64_t by_shared = unit_shared / kg_max(shared_bytes + reserved, 1);

    kg_occupancy occupancy = {.most_waves = arch->simd_waves * KG_GPU_SIMDS, .limit = "waves"};
    int64_t blocks = kg_min(occupancy.most_waves / waves, 32);
    if (by_registers < blocks) {
        blocks = by_registers;
        occupancy.limit = "registers";
    }
    if (by_shared < blocks) {
        blocks = by_shared;
        occupancy.limit = "shared memory";
    }
    occupancy.blocks = (int)blocks;
    occupancy.waves = (int)(blocks * waves);
    return occupancy;
}

int kg_gpu_register_limit(const kg_target *target, int64_t threads) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(target);
    int64_t simd_waves = kg_ceil_div(threads, target->wave_size * KG_GPU_SIMDS);
    return (int)kg_min(arch->lane_registers, arch->register_file / simd_waves);
}

double kg_gpu_microseconds(const kg_target *target, const kg_gpu_work *work) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(target);
    kg_occupancy occupancy =
        kg_gpu_occupancy(target, work->threads, work->registers, work->shared_bytes);
    double clock_mhz = (double)(target->clock_mhz > 0 ? target->clock_mhz : arch->clock_mhz);
    double units = (double)kg_max(target->units, 1);

    /* The busiest unit sets the time. Resident blocks hide each other's stalls, though not fully.
     */
    double queued = ceil(work->blocks / units);
    double resident = fmax(1, fmin(queued, occupancy.blocks));
    double busy = queued * work->busy_cycles;
    double waiting = ceil(queued / resident) * fmax(work->latency_cycles, work->busy_cycles);
    double stalls = fmax(0, work->latency_cycles - work->busy_cycles) * queued;
    double compute_us = fmax(waiting, busy + stalls / (resident * resident)) / clock_mhz;

    /* Memory reaches some 80% of its nominal rate, and grows with the size of the part. */
    double bytes_per_us = 800.0 * arch->memory_gb_per_s * sqrt(units / arch->units);
    double memory_us = work->memory_bytes / bytes_per_us;
    return LAUNCH_US + fmax(compute_us, memory_us) + 0.1 * fmin(compute_us, memory_us);
}
