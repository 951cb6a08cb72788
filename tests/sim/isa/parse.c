#include "tests/sim/machine/machine.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_NAMES = 64, NAME_SIZE = 48, MAX_OPERANDS = 256 };

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_%.";

typedef struct {
    char name[NAME_SIZE];
    int value;
} binding;

typedef struct {
    const char *at;
    char *error;
    sim_program *program;
    int capacity;
    binding names[MAX_NAMES]; /* registers to slots, and labels to instructions */
    int name_count;
} parser;

static bool refuse(parser *p, const char *problem) {
    snprintf(p->error, SIM_ERROR_SIZE, "%s at '%.60s'", problem, p->at);
    return false;
}

static bool take(parser *p, char wanted) {
    p->at += strspn(p->at, " ");
    if (*p->at != wanted)
        return false;
    p->at++;
    return true;
}

static size_t name_length(parser *p) {
    p->at += strspn(p->at, " ");
    return strspn(p->at, name_characters);
}

static bool bind(parser *p, const char *name, size_t length, int value) {
    if (!length || length >= NAME_SIZE || p->name_count == MAX_NAMES)
        return refuse(p, "too many names, or a bad one");
    snprintf(p->names[p->name_count].name, NAME_SIZE, "%.*s", (int)length, name);
    p->names[p->name_count++].value = value;
    return true;
}

static int look_up(const parser *p, const char *name, size_t length) {
    for (int i = p->name_count; i--;)
        if (strlen(p->names[i].name) == length && strncmp(p->names[i].name, name, length) == 0)
            return p->names[i].value;
    return -1;
}

static uint64_t parse_number(parser *p) {
    char *end;
    bool float_bits = p->at[0] == '0' && tolower(p->at[1]) == 'f';
    uint64_t value = float_bits ? strtoull(p->at + 2, &end, 16) : strtoull(p->at, &end, 0);
    if (*end == '.')
        value = sim_bits(strtof(p->at, &end));
    p->at = end + (*end == 'U');
    return value;
}

static bool parse_operand(parser *p, sim_instruction *op, sim_operand *operand) {
    *operand = (sim_operand){.slot = SIM_ZERO_SLOT, .bytes = 4, .negated = take(p, '!')};
    size_t length = name_length(p);
    if (take(p, '$')) {
        operand->slot = (int)parse_number(p);
        if (take(p, ':'))
            operand->bytes = (int)parse_number(p);
    } else if (isdigit(*p->at) || *p->at == '-') {
        operand->constant = parse_number(p);
    } else if (length == 1 && take(p, '_')) {
        operand->slot = SIM_SINK_SLOT;
    } else if (look_up(p, p->at, length) >= SIM_FIRST_SLOT && strncmp(op->name, "bra", 3)) {
        operand->slot = look_up(p, p->at, length);
        p->at += length;
    } else if (length && !op->word) {
        length = strcspn(p->at, ",;}]");
        op->word = strndup(p->at, length);
        p->at += length;
    } else {
        return refuse(p, "expected an operand");
    }
    while (take(p, '+')) {
        name_length(p);
        operand->constant += parse_number(p);
    }
    return true;
}

static bool parse_operands(parser *p, sim_instruction *op) {
    sim_operand operands[MAX_OPERANDS];
    int count = 0, depth = 0;
    name_length(p);
    for (bool more = !strchr(";}", *p->at); more;) {
        while (take(p, '[') || take(p, '{'))
            depth++;
        if (count == MAX_OPERANDS || op->group_count == SIM_MAX_GROUPS)
            return refuse(p, "too many operands");
        if (!parse_operand(p, op, &operands[count++]))
            return false;
        while (depth && (take(p, ']') || take(p, '}')))
            depth--;
        if (take(p, '|'))
            continue;
        more = take(p, ',');
        if (!depth)
            op->group_start[++op->group_count] = count;
    }
    if (depth || !strchr(";}", *p->at))
        return refuse(p, "expected the end of the instruction");
    op->operands = calloc(count + 1, sizeof *operands);
    if (!op->operands)
        return refuse(p, "out of memory");
    memcpy(op->operands, operands, count * sizeof *operands);
    return true;
}

static bool parse_registers(parser *p) {
    while (name_length(p) && *p->at == '.')
        p->at += name_length(p);
    do {
        size_t length = name_length(p);
        if (!bind(p, p->at, length, p->program->slots++))
            return false;
        p->at += length;
    } while (take(p, ','));
    return true;
}

static bool parse_instruction(parser *p, const char *arch, sim_origin origin) {
    sim_program *program = p->program;
    program->instructions =
        sim_grow(program->instructions, program->count, &p->capacity, sizeof(sim_instruction));
    sim_instruction *op = &program->instructions[program->count++];
    *op = (sim_instruction){.origin = origin, .guarded = take(p, '@')};
    if (op->guarded) {
        op->guard.negated = take(p, '!');
        size_t length = name_length(p);
        op->guard.slot = look_up(p, p->at, length);
        if (op->guard.slot < 0)
            return refuse(p, "unknown predicate");
        p->at += length;
    }
    name_length(p);
    size_t length = strcspn(p->at, " ;{}[");
    op->name = strndup(p->at, length);
    p->at += length;
    return op->name && parse_operands(p, op) && sim_decode(op, arch, p->error);
}

static bool parse_statement(parser *p, const char *arch, sim_origin origin) {
    size_t length = name_length(p);
    if (strncmp(p->at, ".reg", 4) == 0)
        return parse_registers(p);
    if (p->at[length] == ':' && p->at[length + 1] != ':') {
        p->at += length + 1;
        return bind(p, p->at - length - 1, length, p->program->count);
    }
    return parse_instruction(p, arch, origin);
}

bool sim_parse_program(const char *text, const char *arch, int slots, sim_origin origin,
                       sim_program *program, char error[SIM_ERROR_SIZE]) {
    parser p = {.at = text, .error = error, .program = program};
    *program = (sim_program){.slots = slots};
    for (p.at += strspn(p.at, " ;{}"); *p.at; p.at += strspn(p.at, " ;{}"))
        if (!parse_statement(&p, arch, origin))
            return false;
    for (int i = 0; i < program->count; i++) {
        sim_instruction *op = &program->instructions[i];
        if (op->run)
            continue;
        p.at = op->word ? op->word : "";
        op->variant = look_up(&p, p.at, strspn(p.at, name_characters));
        if (op->variant < 0)
            return refuse(&p, "a branch leaves its asm statement");
    }
    return true;
}

void sim_free_program(sim_program *program) {
    for (int i = 0; i < program->count; i++) {
        sim_instruction *op = &program->instructions[i];
        free(op->operands);
        free(op->detail);
        free(op->name);
        free(op->word);
    }
    free(program->instructions);
}
