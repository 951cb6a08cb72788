/* MFMA and WMMA. */
#include "tests/sim/isa/matrix.h"

#include <stdlib.h>

/* The lanes form 64 / m groups. Each has a run of k, and in turn four rows of D. */
static sim_entry mfma_layout(const sim_matrix *shape, sim_role role, int lane, int element) {
    int group = lane / shape->m, groups = 64 / shape->m;
    if (role == SIM_D)
        return (sim_entry){(element / 4 * groups + group) * 4 + element % 4, lane % shape->m};
    return (sim_entry){lane % shape->m, group * shape->counts[role] + element};
}

static sim_entry rdna3_layout(const sim_matrix *shape, sim_role role, int lane, int element) {
    if (role == SIM_D)
        return (sim_entry){2 * element + lane / 16, lane % 16};
    return (sim_entry){lane % 16, element};
}

/* The halves of the wave take turns along k, 64 bits at a time. */
static sim_entry rdna4_layout(const sim_matrix *shape, sim_role role, int lane, int element) {
    if (role == SIM_D)
        return (sim_entry){lane / 16 * 8 + element, lane % 16};
    int run = 8 / sim_type_bytes(shape->types[role]);
    return (sim_entry){lane % 16, (element / run * 2 + lane / 16) * run + element % run};
}

/* Reads the type that `name` starts with, and returns what follows it. */
static const char *parse_type(const char *name, const sim_model *model, sim_type *type) {
    const struct {
        const char *name;
        sim_type type;
    } types[] = {{"f32", SIM_F32},
                 {"f16", SIM_F16},
                 {"bf16", SIM_BF16},
                 {"i8", SIM_S8},
                 {"iu8", SIM_S8},
                 {"f8f6f4", SIM_E4M3},
                 {"fp8", model->fnuz ? SIM_E4M3_FNUZ : SIM_E4M3},
                 {"bf8", model->fnuz ? SIM_E5M2_FNUZ : SIM_E5M2}};
    name += *name == '.';
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strncmp(name, types[i].name, strlen(types[i].name)) == 0) {
            *type = types[i].type;
            return name + strlen(types[i].name);
        }
    }
    return NULL;
}

/* The front end tells MFMA from WMMA, but not one CDNA from another. */
static bool cdna_has(const char *arch, sim_type type, int lane_bytes) {
    if (lane_bytes == 4)
        return type == SIM_F32 || strcmp(arch, "gfx90a") <= 0;
    const char *since = lane_bytes > 8     ? "gfx950"
                        : type == SIM_F16  ? "gfx908"
                        : type == SIM_BF16 ? "gfx90a"
                                           : "gfx942";
    return strcmp(arch, since) >= 0;
}

static bool decode(sim_instruction *op, const sim_model *model) {
    sim_matrix shape = {.lanes = model->wave_size};
    char *rest = strstr(op->name, "32.") + 3;
    shape.m = (int)strtol(rest, &rest, 10);
    shape.n = (int)strtol(rest + 1, &rest, 10);
    shape.k = (int)strtol(rest + 1, &rest, 10);
    const char *second = parse_type(rest, model, &shape.types[SIM_A]);
    if (!second)
        return false;
    shape.types[SIM_B] = shape.types[SIM_A];
    if (shape.types[SIM_A] >= SIM_E4M3)
        parse_type(second, model, &shape.types[SIM_B]);
    int copies = model->generation == 11 ? 2 : 1;
    shape.counts[SIM_A] = shape.counts[SIM_B] = copies * shape.m * shape.k / shape.lanes;
    shape.counts[SIM_D] = shape.m * shape.n / shape.lanes;
    int a_bytes = shape.counts[SIM_A] * sim_type_bytes(shape.types[SIM_A]);
    /* Instructions of several blocks have more accumulators, and RDNA3's have more of A. */
    if (op->operands->bytes != 4 * shape.counts[SIM_D] ||
        sim_operand_at(op, 1 + op->variant, 0)->bytes != a_bytes)
        return false;
    if (model->generation == 9 && !cdna_has(model->arch, shape.types[SIM_A], a_bytes))
        return false;
    op->detail = sim_create_matrix(&shape, model->generation == 9    ? mfma_layout
                                           : model->generation == 11 ? rdna3_layout
                                                                     : rdna4_layout);
    return op->detail;
}

static void check_halves_agree(const sim_instruction *op, int group) {
    const sim_lane *lanes = sim.lane->wave->lanes;
    for (int lane = 0; lane < 16; lane++)
        if (memcmp(sim_place(op, lanes[lane].frame, group),
                   sim_place(op, lanes[lane + 16].frame, group),
                   sim_operand_at(op, group, 0)->bytes))
            sim_fault(SIM_LAUNCH_FAILED, "%s needs lane %d to repeat the operands of lane %d",
                      op->name, lane + 16, lane);
}

/* With variant 1, a flag before each of A and B says whether it is signed. */
static void multiply(const sim_instruction *op, uint64_t *frame) {
    const sim_matrix *shape = op->detail;
    float matrices[2][1024];
    int group = 1;
    for (sim_role role = SIM_A; role <= SIM_B; role++, group++) {
        sim_type type = shape->types[role];
        if (op->variant && !sim_get(op, frame, group++))
            type = SIM_U8;
        if (sim.launch->model->generation == 11)
            check_halves_agree(op, group);
        sim_gather(op, group, role, type, matrices[role]);
    }
    for (int modifier = group + 1; modifier < op->group_count; modifier++)
        if (sim_get(op, frame, modifier))
            sim_fault(SIM_LAUNCH_FAILED, "the modifiers of %s are not simulated", op->name);
    sim_multiply(op, matrices[SIM_A], matrices[SIM_B], group);
}

/* The operands after C are the formats of A and B, then a selector and a scale for each. Scales of
 * 0 make the compiler choose the instruction without any, and 127 is the exponent of 1. */
static void multiply_any_format(const sim_instruction *op, uint64_t *frame) {
    float matrices[2][2048];
    uint64_t scale = sim_get(op, frame, 7);
    for (sim_role role = SIM_A; role <= SIM_B; role++) {
        uint64_t format = sim_get(op, frame, 4 + role);
        if (format > 1 || sim_get(op, frame, 6 + 2 * role) || sim_get(op, frame, 9) != scale ||
            (scale && scale % 256 != 127))
            sim_fault(SIM_LAUNCH_FAILED, "%s is simulated only for unscaled fp8", op->name);
        sim_gather(op, 1 + role, role, SIM_E4M3 + format, matrices[role]);
    }
    sim_multiply(op, matrices[SIM_A], matrices[SIM_B], 3);
}

/* Each 16 lanes load a matrix with rows of 16 elements, and each lane gets a column. */
static void transposing_read(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    int bytes = op->variant;
    char loaded[SIM_MAX_LANES * 8];
    SIM_EACH_LANE(lane, wave->active) {
        uint32_t offset = sim_get(op, sim_select(wave, lane), 1);
        sim_check_alignment(offset, 8);
        memcpy(loaded + lane * 8, sim_shared_access(offset, 8, false), 8);
    }
    SIM_EACH_LANE(lane, wave->active) {
        char *column = (char *)sim_place(op, sim_select(wave, lane), 0);
        for (int row = 0; row < 8 / bytes; row++)
            memcpy(column + row * bytes, loaded + lane / 16 * 128 + (row * 16 + lane % 16) * bytes,
                   bytes);
    }
}

const sim_opcode sim_amd_matrix_opcodes[] = {
    {"llvm.amdgcn.mfma.[fi]32.@(16x16|32x32)x*", multiply, SIM_ALL_LANES, 4, .decode = decode},
    {"llvm.amdgcn.mfma.scale.f32.*.f8f6f4.*", multiply_any_format, SIM_ALL_LANES, 10,
     .decode = decode},
    {"llvm.amdgcn.wmma.f32.16x16x16.*", multiply, SIM_ALL_LANES, 4, .decode = decode},
    {"llvm.amdgcn.wmma.i32.16x16x16.iu8*", multiply, SIM_ALL_LANES, 6, 1, .decode = decode},
    {"llvm.amdgcn.ds.read.tr16.b64*", transposing_read, SIM_ALL_LANES, 2, 2},
    {"llvm.amdgcn.ds.read.tr8.b64*", transposing_read, SIM_ALL_LANES, 2, 1},
    {0},
};
