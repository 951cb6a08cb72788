/* Each warp of a warpgroup computes its 16 rows when it issues the instruction. Its reads of shared
 * memory stay open until the wait. */
#include "tests/sim/isa/hopper.h"
#include "tests/sim/isa/matrix.h"

enum { K_BYTES = 32, A_IN_REGISTERS = 1, FP8_FRACTION_BITS = 13 };
enum { GROUP_A = 1, GROUP_B, GROUP_ACCUMULATES, GROUP_SIGN_A, GROUP_SIGN_B, GROUP_TRANSPOSES };

typedef struct {
    uint32_t start, leading, stride; /* bytes */
    uint32_t span;                   /* of the swizzle; 16 for none */
} descriptor;

static descriptor read_descriptor(const sim_instruction *op, uint64_t *frame, int group) {
    static const uint32_t spans[] = {16, 128, 64, 32};
    uint64_t bits = sim_get(op, frame, group);
    for (int lane = 1; lane < 32; lane++)
        if (sim_get(op, sim.lane->wave->lanes[lane].frame, group) != bits)
            sim_fault(SIM_LAUNCH_FAILED, "the lanes of a wgmma give different descriptors");
    if (bits >> 49 & 7)
        sim_fault(SIM_LAUNCH_FAILED, "a descriptor's base offset is not simulated");
    return (descriptor){(bits & 0x3fff) << 4, (bits >> 16 & 0x3fff) << 4,
                        (bits >> 32 & 0x3fff) << 4, spans[bits >> 62]};
}

/* A 16-byte chunk lies along the major axis; `line` counts along the other. Eight lines of one span
 * make an atom, and the descriptor's two offsets step from atom to atom. */
static uint32_t chunk_offset(const descriptor *from, bool k_major, uint32_t line, uint32_t chunk) {
    bool swapped = !k_major && from->span == 16;
    uint32_t per_lines = swapped ? from->leading : from->stride;
    uint32_t per_span = swapped ? from->stride : from->leading;
    uint32_t byte = chunk * 16;
    return sim_swizzle(from->start + line / 8 * per_lines + line % 8 * from->span +
                           byte / from->span * per_span + byte % from->span,
                       from->span);
}

static void load_operand(const sim_instruction *op, uint64_t *frame, sim_role role, bool k_major,
                         float *matrix) {
    const sim_matrix *shape = op->detail;
    sim_wave *wave = sim.lane->wave;
    descriptor from = read_descriptor(op, frame, GROUP_A + role);
    int first = role == SIM_A ? wave->index % 4 * 16 : 0, count = role == SIM_A ? 16 : shape->n;
    int outer_step = role == SIM_A ? shape->k : 1, k_step = role == SIM_A ? 1 : shape->n;
    int run = 16 / sim_type_bytes(shape->types[role]), step = k_major ? k_step : outer_step;
    for (int outer = 0; outer < count; outer += k_major ? 1 : run) {
        for (int k = 0; k < shape->k; k += k_major ? run : 1) {
            uint32_t offset = k_major ? chunk_offset(&from, true, first + outer, k / run)
                                      : chunk_offset(&from, false, k, (first + outer) / run);
            float values[16];
            sim_widen(shape->types[role], sim_shared_start(&wave->matrix_reads, offset, 16, false),
                      run, values);
            for (int i = 0; i < run; i++)
                matrix[outer * outer_step + k * k_step + i * step] = values[i];
        }
    }
}

static void multiply(const sim_instruction *op, uint64_t *frame) {
    static float a[16 * K_BYTES], b[SIM_MAX_ELEMENTS];
    const sim_matrix *shape = op->detail;
    if (!sim.lane->wave->wgmma_fenced)
        sim_fault(SIM_LAUNCH_FAILED, "no wgmma.fence comes before the first wgmma");
    bool may_transpose = op->group_count > GROUP_TRANSPOSES;
    if (op->variant == A_IN_REGISTERS)
        sim_gather(op, GROUP_A, SIM_A, shape->types[SIM_A], a);
    else
        load_operand(op, frame, SIM_A, !may_transpose || !sim_get(op, frame, GROUP_TRANSPOSES), a);
    load_operand(op, frame, SIM_B, !may_transpose || !sim_get(op, frame, op->group_count - 1), b);
    if (op->group_count > GROUP_SIGN_B &&
        (int32_t)(sim_get(op, frame, GROUP_SIGN_A) * sim_get(op, frame, GROUP_SIGN_B)) < 0)
        for (int i = 0; i < 16 * shape->k; i++)
            a[i] = -a[i];
    sim_multiply(op, a, b, sim_get(op, frame, GROUP_ACCUMULATES) ? 0 : -1);
}

static bool decode(sim_instruction *op, const sim_model *model) {
    sim_matrix shape;
    if (!sim_parse_ptx_shape(op, &shape))
        return false;
    sim_type type = shape.types[SIM_A];
    op->variant = sim_group_size(op, GROUP_A) == 4 ? A_IN_REGISTERS : 0;
    int groups = type <= SIM_BF16 ? 8 - op->variant : type >= SIM_E4M3 ? 6 : 4;
    int n_multiple = groups == 4 && shape.n > 32 ? 16 : 8;
    if (op->group_count != groups || shape.k * sim_type_bytes(type) != K_BYTES || shape.n > 256 ||
        shape.n % n_multiple)
        return false;
    shape.m = 16;
    shape.fraction_bits = type >= SIM_E4M3 ? FP8_FRACTION_BITS : 0;
    op->detail = sim_create_matrix(&shape, sim_mma_layout);
    return op->detail;
}

static void fence(const sim_instruction *op, uint64_t *frame) {
    sim.lane->wave->wgmma_fenced = true;
}

static void commit(const sim_instruction *op, uint64_t *frame) {
    sim.lane->wave->matrix_reads.open_group++;
}

/* An operation is the whole warpgroup's, so its four warps meet here. */
static void wait(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    sim_shared_land(&wave->matrix_reads, sim_get(op, frame, 0));
    sim_barrier_arrive(wave, SIM_NAMED_BARRIERS + wave->index / 4, 128, true);
}

static void set_register_count(const sim_instruction *op, uint64_t *frame) {
    uint32_t count = sim_get(op, frame, 0);
    if (count < 24 || count > 256 || count % 8)
        sim_fault(SIM_LAUNCH_FAILED, "setmaxnreg cannot give %u registers", count);
    sim_barrier_arrive(sim.lane->wave, SIM_NAMED_BARRIERS + sim.lane->wave->index / 4, 128, true);
}

const sim_opcode sim_wgmma_opcodes[] = {
    {"wgmma.mma_async.sync.aligned.m64n*k*.[fs]32.*", multiply, SIM_ALL_LANES, 4, 0,
     SIM_HOPPER_ONLY, decode},
    {"wgmma.fence.sync.aligned", fence, SIM_ALL_LANES, .since = SIM_HOPPER_ONLY},
    {"wgmma.commit_group.sync.aligned", commit, SIM_ALL_LANES, .since = SIM_HOPPER_ONLY},
    {"wgmma.wait_group.sync.aligned", wait, SIM_ALL_LANES, 1, .since = SIM_HOPPER_ONLY},
    {"setmaxnreg.@(inc|dec).sync.aligned.u32", set_register_count, SIM_ALL_LANES, 1,
     .since = SIM_HOPPER_ONLY},
    {0},
};
