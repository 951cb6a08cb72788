/* AMD's builtins for indices, arithmetic and exchange between lanes. */
#include "tests/sim/isa/common.h"
#include "tests/sim/isa/numbers.h"

#define ARGUMENT(group) ((uint32_t)sim_get(op, frame, group))
#define RESULT (*sim_place(op, frame, 0))

/* The compiler reads the sizes of the launch from the dispatch packet and the hidden arguments.
 * They are put after the kernel's parameters, where it may read. */
static void launch_sizes(const sim_instruction *op, uint64_t *frame) {
    const uint32_t *grid = sim.launch->grid, *block = sim.launch->block;
    char *end = sim.launch->parameters + SIM_PARAMETER_BYTES;
    char *record = end - (op->variant ? 64 : 128);
    for (int axis = 0; axis < 3; axis++) {
        ((uint16_t *)(record + (op->variant ? 4 : 12)))[axis] = block[axis];
        ((uint32_t *)(record + (op->variant ? 12 : 0)))[axis] =
            grid[axis] * (op->variant ? block[axis] : 1);
    }
    RESULT = (uint64_t)record;
}

static void wave_size(const sim_instruction *op, uint64_t *frame) {
    RESULT = sim.wave_size;
}

static void count_lower_lanes(const sim_instruction *op, uint64_t *frame) {
    uint64_t lower = (UINT64_C(1) << sim.lane->index) - 1;
    RESULT = ARGUMENT(2) + __builtin_popcount(ARGUMENT(1) & (uint32_t)(lower >> op->variant));
}

static void permute_bytes(const sim_instruction *op, uint64_t *frame) {
    uint64_t both = (uint64_t)ARGUMENT(1) << 32 | ARGUMENT(2), result = 0;
    for (int byte = 0; byte < 4; byte++) {
        uint32_t selector = ARGUMENT(3) >> 8 * byte & 255;
        uint64_t value = selector < 8    ? both >> 8 * selector & 255
                         : selector < 12 ? (both >> (16 * (selector - 8) + 15) & 1) * 255
                                         : (selector > 12) * 255;
        result |= value << 8 * byte;
    }
    RESULT = result;
}

static void align(const sim_instruction *op, uint64_t *frame) {
    RESULT = ((uint64_t)ARGUMENT(1) << 32 | ARGUMENT(2)) >> (ARGUMENT(3) * op->variant & 31);
}

static void extract_bits(const sim_instruction *op, uint64_t *frame) {
    RESULT = ARGUMENT(1) >> (ARGUMENT(2) & 31) & ((1U << (ARGUMENT(3) & 31)) - 1);
}

static void dot_of_bytes(const sim_instruction *op, uint64_t *frame) {
    if (op->variant)
        RESULT = sim_dot4(ARGUMENT(2), ARGUMENT(1), ARGUMENT(4), ARGUMENT(3)) + ARGUMENT(5);
    else
        RESULT = sim_dot4(ARGUMENT(1), true, ARGUMENT(2), true) + ARGUMENT(3);
}

static void dot_of_halves(const sim_instruction *op, uint64_t *frame) {
    float a[2], b[2];
    sim_widen(op->variant, sim_place(op, frame, 1), 2, a);
    sim_widen(op->variant, sim_place(op, frame, 2), 2, b);
    RESULT = sim_bits(a[0] * b[0] + a[1] * b[1] + sim_float(ARGUMENT(3)));
}

/* One byte, or a pair, as the result has room. */
static void widen_fp8(const sim_instruction *op, uint64_t *frame) {
    int count = op->operands->bytes / 4;
    sim_type type = op->variant + (sim.launch->model->fnuz ? SIM_E4M3_FNUZ - SIM_E4M3 : 0);
    sim_widen(type, (char *)sim_place(op, frame, 1) + ARGUMENT(2) * count, count, (float *)&RESULT);
}

static void read_first_lane(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    SIM_EACH_LANE(lane, wave->active) {
        memcpy(sim_place(op, wave->lanes[lane].frame, 0), sim_place(op, frame, 1),
               op->operands->bytes);
    }
}

enum { READ_LANE, BACKWARD_PERMUTE, SWIZZLE };

static uint32_t swizzled_lane(uint32_t lane, uint32_t pattern) {
    if (pattern >= 0xc000)
        sim_fault(SIM_LAUNCH_FAILED, "ds_swizzle pattern %#x is not simulated", pattern);
    if (pattern & 0x8000)
        return (lane & ~3U) | (pattern >> 2 * (lane & 3) & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
}

/* An inactive lane gives 0. */
static void exchange(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    SIM_EACH_LANE(lane, wave->active) {
        frame = wave->lanes[lane].frame;
        uint32_t source = op->variant == READ_LANE ? ARGUMENT(2)
                          : op->variant == SWIZZLE ? swizzled_lane(lane, ARGUMENT(2))
                                                   : ARGUMENT(1) / 4;
        source %= sim.wave_size;
        int data = op->variant == BACKWARD_PERMUTE ? 2 : 1;
        RESULT = wave->active >> source & 1 ? sim_get(op, wave->lanes[source].frame, data) : 0;
    }
}

static void move(const sim_instruction *op, uint64_t *frame) {
    RESULT = ARGUMENT(1);
}

const sim_opcode sim_amd_opcodes[] = {
    {"llvm.amdgcn.workitem.id.x", sim_read_index, SIM_ONE_LANE, 1, SIM_THREAD_INDEX},
    {"llvm.amdgcn.workitem.id.y", sim_read_index, SIM_ONE_LANE, 1, SIM_THREAD_INDEX + 1},
    {"llvm.amdgcn.workitem.id.z", sim_read_index, SIM_ONE_LANE, 1, SIM_THREAD_INDEX + 2},
    {"llvm.amdgcn.workgroup.id.x", sim_read_index, SIM_ONE_LANE, 1, SIM_BLOCK_INDEX},
    {"llvm.amdgcn.workgroup.id.y", sim_read_index, SIM_ONE_LANE, 1, SIM_BLOCK_INDEX + 1},
    {"llvm.amdgcn.workgroup.id.z", sim_read_index, SIM_ONE_LANE, 1, SIM_BLOCK_INDEX + 2},
    {"llvm.amdgcn.implicitarg.ptr", launch_sizes, SIM_ONE_LANE, 1},
    {"llvm.amdgcn.dispatch.ptr", launch_sizes, SIM_ONE_LANE, 1, 1},
    {"llvm.amdgcn.wavefrontsize", wave_size, SIM_ONE_LANE, 1},
    {"llvm.amdgcn.mbcnt.lo", count_lower_lanes, SIM_ONE_LANE, 3},
    {"llvm.amdgcn.mbcnt.hi", count_lower_lanes, SIM_ONE_LANE, 3, 32},
    {"llvm.amdgcn.perm", permute_bytes, SIM_ONE_LANE, 4},
    {"llvm.amdgcn.alignbit", align, SIM_ONE_LANE, 4, 1},
    {"llvm.amdgcn.alignbyte", align, SIM_ONE_LANE, 4, 8},
    {"llvm.amdgcn.ubfe.i32", extract_bits, SIM_ONE_LANE, 4},
    {"llvm.amdgcn.sdot4", dot_of_bytes, SIM_ONE_LANE, 4},
    {"llvm.amdgcn.sudot4", dot_of_bytes, SIM_ONE_LANE, 6, 1},
    {"llvm.amdgcn.fdot2", dot_of_halves, SIM_ONE_LANE, 4, SIM_F16},
    {"llvm.amdgcn.fdot2?(c).f32.bf16", dot_of_halves, SIM_ONE_LANE, 4, SIM_BF16},
    {"llvm.amdgcn.cvt?(.pk).f32.fp8", widen_fp8, SIM_ONE_LANE, 3, SIM_E4M3},
    {"llvm.amdgcn.cvt?(.pk).f32.bf8", widen_fp8, SIM_ONE_LANE, 3, SIM_E5M2},
    {"llvm.amdgcn.exp2.f32", sim_function, SIM_ONE_LANE, 2, SIM_EXP2},
    {"llvm.amdgcn.log.f32", sim_function, SIM_ONE_LANE, 2, SIM_LOG2},
    {"llvm.amdgcn.rcp.f32", sim_function, SIM_ONE_LANE, 2, SIM_RECIPROCAL},
    {"llvm.amdgcn.rsq.f32", sim_function, SIM_ONE_LANE, 2, SIM_RECIPROCAL_ROOT},
    {"llvm.amdgcn.sqrt.f32", sim_function, SIM_ONE_LANE, 2, SIM_ROOT},
    {"llvm.amdgcn.readfirstlane*", read_first_lane, SIM_SOME_LANES, 2},
    {"llvm.amdgcn.readlane?(.[if]32)", exchange, SIM_SOME_LANES, 3, READ_LANE},
    {"llvm.amdgcn.ds.bpermute", exchange, SIM_SOME_LANES, 3, BACKWARD_PERMUTE},
    {"llvm.amdgcn.ds.swizzle", exchange, SIM_SOME_LANES, 3, SWIZZLE},
    {"llvm.amdgcn.ballot.*", sim_ballot, SIM_SOME_LANES, 2},
    {"llvm.amdgcn.wave.barrier", sim_do_nothing, SIM_SOME_LANES},
    {"llvm.amdgcn.@(sched.barrier|sched.group.barrier|iglp.opt|s.setprio|s.nop)", sim_do_nothing},
    {"@(s_nop|s_setprio)", sim_do_nothing},
    {"[sv]_mov_b32", move, SIM_ONE_LANE, 2},
    {"llvm.amdgcn.s.sleep", sim_sleep},
    {"llvm.trap", sim_trap},
    {0},
};
