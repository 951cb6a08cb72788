/* PTX that works on one lane's registers. */
#include "core/util.h"
#include "tests/sim/isa/common.h"
#include "tests/sim/isa/numbers.h"

#include <math.h>
#include <stdlib.h>

#define ARGUMENT(group) sim_get(op, frame, group)
#define RESULT (*sim_place(op, frame, 0))

/* From the name's last part: the width into `bytes`, and into `count` whether it is signed. */
static bool decode_type(sim_instruction *op, const sim_model *model) {
    const char *type = strrchr(op->name, '.') + 1;
    op->bytes = strcmp(type, "pred") == 0 ? 1 : (int)strtol(type + 1, NULL, 10) / 8;
    op->count = *type == 's';
    return op->bytes > 0 && op->bytes <= 8;
}

static uint64_t cut(uint64_t value, int bytes) {
    return value & UINT64_MAX >> (64 - 8 * bytes);
}

static uint64_t extend(const sim_instruction *op, uint64_t value) {
    int unused = 64 - 8 * op->bytes;
    return op->count ? (uint64_t)((int64_t)(value << unused) >> unused) : cut(value, op->bytes);
}

/* Also packs and unpacks: either side may be a vector. */
static void move(const sim_instruction *op, uint64_t *frame) {
    int sources = sim_group_size(op, 1), results = sim_group_size(op, 0);
    uint64_t value = 0;
    for (int i = 0, bytes = op->bytes / sources; i < sources; i++)
        value |= cut(sim_value(sim_operand_at(op, 1, i), frame), bytes) << 8 * bytes * i;
    for (int i = 0, bytes = op->bytes / results; i < results; i++)
        frame[op->operands[i].slot] = cut(value >> 8 * bytes * i, bytes);
}

static bool decode_move(sim_instruction *op, const sim_model *model) {
    static const char *const specials[] = {
        "%tid.x",  "%tid.y",  "%tid.z",    "%ctaid.x",  "%ctaid.y",  "%ctaid.z", "%ntid.x",
        "%ntid.y", "%ntid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z", "%laneid"};
    for (int i = 0; op->word && i < KG_COUNT(specials); i++) {
        if (strncmp(op->word, specials[i], strlen(specials[i])) == 0) {
            op->run = sim_read_index;
            op->variant = i;
            *op->word = 0;
        }
    }
    return decode_type(op, model);
}

enum { ADD, SUBTRACT, MULTIPLY, MULTIPLY_HIGH, AND, OR, XOR, LEFT, RIGHT };

static void arithmetic(const sim_instruction *op, uint64_t *frame) {
    uint64_t a = extend(op, ARGUMENT(1)), b = extend(op, ARGUMENT(2));
    uint32_t shift = ARGUMENT(2);
    uint64_t sign = op->count && (int64_t)a < 0 ? UINT64_MAX : 0;
    const uint64_t results[] = {a + b,
                                a - b,
                                a * b,
                                a * b >> 32,
                                a & b,
                                a | b,
                                a ^ b,
                                shift < 64 ? a << shift : 0,
                                (shift < 64 ? (a ^ sign) >> shift : 0) ^ sign};
    RESULT = cut(results[op->variant] + (op->group_count > 3 ? ARGUMENT(3) : 0), op->bytes);
}

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

static void compare(const sim_instruction *op, uint64_t *frame) {
    uint64_t flip = (uint64_t)op->count << 63;
    uint64_t a = extend(op, ARGUMENT(1)) ^ flip, b = extend(op, ARGUMENT(2)) ^ flip;
    RESULT = ((a < b ? LESS : a == b ? EQUAL : GREATER) & op->variant) != 0;
}

static void choose(const sim_instruction *op, uint64_t *frame) {
    RESULT = ARGUMENT(ARGUMENT(3) ? 1 : 2);
}

static void resize(const sim_instruction *op, uint64_t *frame) {
    RESULT = cut(extend(op, ARGUMENT(1)), op->variant);
}

static void permute_bytes(const sim_instruction *op, uint64_t *frame) {
    uint64_t both = ARGUMENT(2) << 32 | (uint32_t)ARGUMENT(1), result = 0;
    for (int byte = 0; byte < 4; byte++) {
        uint64_t selector = ARGUMENT(3) >> 4 * byte, value = both >> 8 * (selector & 7) & 255;
        result |= (selector & 8 ? (value >> 7) * 255 : value) << 8 * byte;
    }
    RESULT = result;
}

enum { SHIFTS_LEFT = 1, CLAMPS = 2 };

static void funnel_shift(const sim_instruction *op, uint64_t *frame) {
    uint64_t both = ARGUMENT(2) << 32 | (uint32_t)ARGUMENT(1);
    uint32_t shift = ARGUMENT(3);
    shift = op->variant & CLAMPS ? kg_min(shift, 32) : shift & 31;
    RESULT = (uint32_t)(both >> (op->variant & SHIFTS_LEFT ? 32 - shift : shift));
}

static void dot_of_bytes(const sim_instruction *op, uint64_t *frame) {
    RESULT = (uint32_t)(sim_dot4(ARGUMENT(1), op->variant, ARGUMENT(2), op->variant) + ARGUMENT(3));
}

static void multiply_add(const sim_instruction *op, uint64_t *frame) {
    RESULT = sim_bits(fmaf(sim_float(ARGUMENT(1)), sim_float(ARGUMENT(2)), sim_float(ARGUMENT(3))));
}

static void widen(const sim_instruction *op, uint64_t *frame) {
    uint64_t bits = ARGUMENT(1);
    float value;
    sim_widen(op->variant, &bits, 1, &value);
    RESULT = sim_bits(value);
}

/* Of a pair, the first source goes to the upper half. */
static void narrow(const sim_instruction *op, uint64_t *frame) {
    uint64_t result = 0;
    for (int group = 1; group < op->group_count; group++)
        result = result << 16 | sim_narrow(op->variant, sim_float(ARGUMENT(group)));
    RESULT = result;
}

static void widen_fp8_pair(const sim_instruction *op, uint64_t *frame) {
    float values[2];
    sim_widen(op->variant, sim_place(op, frame, 1), 2, values);
    RESULT = sim_narrow(SIM_F16, values[0]) | (uint32_t)sim_narrow(SIM_F16, values[1]) << 16;
}

static void to_generic(const sim_instruction *op, uint64_t *frame) {
    RESULT = SIM_SHARED | (uint32_t)ARGUMENT(1);
}

#define INTEGER ".[bsu]@(16|32|64)"
#define TYPED(pattern, handler, groups, variant) \
    { pattern, handler, SIM_ONE_LANE, groups, variant, .decode = decode_type }

const sim_opcode sim_ptx_scalar_opcodes[] = {
    {"mov.@(pred|[bsuf]@(16|32|64))", move, SIM_ONE_LANE, 2, .decode = decode_move},
    TYPED("add" INTEGER, arithmetic, 3, ADD),
    TYPED("sub" INTEGER, arithmetic, 3, SUBTRACT),
    TYPED("@(mul|mad).lo" INTEGER, arithmetic, 3, MULTIPLY),
    TYPED("mul.hi.[su]32", arithmetic, 3, MULTIPLY_HIGH),
    TYPED("and@(.pred|" INTEGER ")", arithmetic, 3, AND),
    TYPED("or@(.pred|" INTEGER ")", arithmetic, 3, OR),
    TYPED("xor@(.pred|" INTEGER ")", arithmetic, 3, XOR),
    TYPED("shl" INTEGER, arithmetic, 3, LEFT),
    TYPED("shr" INTEGER, arithmetic, 3, RIGHT),
    TYPED("setp.eq" INTEGER, compare, 3, EQUAL),
    TYPED("setp.ne" INTEGER, compare, 3, LESS | GREATER),
    TYPED("setp.lt" INTEGER, compare, 3, LESS),
    TYPED("setp.le" INTEGER, compare, 3, LESS | EQUAL),
    TYPED("setp.gt" INTEGER, compare, 3, GREATER),
    TYPED("setp.ge" INTEGER, compare, 3, GREATER | EQUAL),
    TYPED("cvt.[su]16" INTEGER, resize, 2, 2),
    TYPED("cvt.[su]32" INTEGER, resize, 2, 4),
    TYPED("cvt.[su]64" INTEGER, resize, 2, 8),
    TYPED("cvta.to.shared?(::cta).u64", resize, 2, 4),
    TYPED("cvta?(.to).global.u64", resize, 2, 8),
    {"cvta.shared?(::cta).u64", to_generic, SIM_ONE_LANE, 2},
    {"selp.*", choose, SIM_ONE_LANE, 4},
    {"prmt.b32", permute_bytes, SIM_ONE_LANE, 4},
    {"shf.r.wrap.b32", funnel_shift, SIM_ONE_LANE, 4},
    {"shf.l.wrap.b32", funnel_shift, SIM_ONE_LANE, 4, SHIFTS_LEFT},
    {"shf.r.clamp.b32", funnel_shift, SIM_ONE_LANE, 4, CLAMPS},
    {"shf.l.clamp.b32", funnel_shift, SIM_ONE_LANE, 4, SHIFTS_LEFT | CLAMPS},
    {"dp4a.s32.s32", dot_of_bytes, SIM_ONE_LANE, 4, true},
    {"dp4a.u32.u32", dot_of_bytes, SIM_ONE_LANE, 4, false},
    {"fma.rn.f32", multiply_add, SIM_ONE_LANE, 4},
    {"cvt.f32.f16", widen, SIM_ONE_LANE, 2, SIM_F16},
    {"cvt.f32.bf16", widen, SIM_ONE_LANE, 2, SIM_BF16, 80},
    {"cvt.rn.f16.f32", narrow, SIM_ONE_LANE, 2, SIM_F16},
    {"cvt.rn.f16x2.f32", narrow, SIM_ONE_LANE, 3, SIM_F16, 80},
    {"cvt.rn.bf16.f32", narrow, SIM_ONE_LANE, 2, SIM_BF16, 80},
    {"cvt.rn.bf16x2.f32", narrow, SIM_ONE_LANE, 3, SIM_BF16, 80},
    {"cvt.rn.f16x2.e4m3x2", widen_fp8_pair, SIM_ONE_LANE, 2, SIM_E4M3, 89},
    {"cvt.rn.f16x2.e5m2x2", widen_fp8_pair, SIM_ONE_LANE, 2, SIM_E5M2, 89},
    {"ex2.approx?(.ftz).f32", sim_function, SIM_ONE_LANE, 2, SIM_EXP2},
    {"lg2.approx?(.ftz).f32", sim_function, SIM_ONE_LANE, 2, SIM_LOG2},
    {"rcp.@(approx|rn)?(.ftz).f32", sim_function, SIM_ONE_LANE, 2, SIM_RECIPROCAL},
    {"rsqrt.approx?(.ftz).f32", sim_function, SIM_ONE_LANE, 2, SIM_RECIPROCAL_ROOT},
    {"sqrt.@(approx|rn)?(.ftz).f32", sim_function, SIM_ONE_LANE, 2, SIM_ROOT},
    {"tanh.approx.f32", sim_function, SIM_ONE_LANE, 2, SIM_TANH},
    {"bra?(.uni)", NULL, SIM_ONE_LANE, 1},
    {0},
};
