#include "tuner/workload/flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int row_of(const kg_flags *flags, const char *name) {
    int row = 0;
    while (flags->table[row].names && !kg_among(name, flags->table[row].names))
        row++;
    return row;
}

/* A negative number is a value. */
static bool is_flag(const char *word) {
    char *end;
    return word[0] == '-' && (strtod(word, &end), *end != '\0');
}

kgen_status kg_flags_parse(kg_flags *flags, const kg_flag table[], kg_words line) {
    *flags = (kg_flags){.table = table};
    for (int i = 0; i < line.count; i++) {
        char *name = line.words[i];
        if (!is_flag(name))
            return kg_fail(KGEN_INVALID, "expected a flag, not \"%s\"", name);
        char *equals = strchr(name, '=');
        if (equals)
            *equals = '\0';
        int row = row_of(flags, name);
        if (!table[row].names)
            return kg_fail(KGEN_UNSUPPORTED, "unknown flag %s, which may change the problem", name);
        flags->spelled[row] = name;
        if (equals)
            flags->given[row] = equals + 1;
        else if (i + 1 < line.count && !is_flag(line.words[i + 1]))
            flags->given[row] = line.words[++i];
        else if (table[row].kind == KG_SWITCH)
            flags->given[row] = "";
        else
            return kg_fail(KGEN_INVALID, "%s has no value", name);
    }
    return KGEN_OK;
}

bool kg_flags_given(const kg_flags *flags, const char *name) {
    return flags->given[row_of(flags, name)] != NULL;
}

const char *kg_flags_text(const kg_flags *flags, const char *name) {
    int row = row_of(flags, name);
    return flags->given[row] ? flags->given[row] : flags->table[row].fallback;
}

static void refuse(kg_flags *flags, const char *name, kgen_status status, const char *why) {
    if (flags->status != KGEN_OK)
        return;
    const char *spelled = flags->spelled[row_of(flags, name)], *text = kg_flags_text(flags, name);
    if (text)
        flags->status =
            kg_fail(status, "%s%s%s %s", spelled ? spelled : name, *text ? " " : "", text, why);
    else
        flags->status = kg_fail(KGEN_INVALID, "%s is missing", name);
}

int64_t kg_flags_size(kg_flags *flags, const char *name, int64_t least) {
    const char *text = kg_flags_text(flags, name);
    int64_t size;
    if (text && kg_take_size(&text, &size) && *text == '\0' && size >= least)
        return size;
    refuse(flags, name, KGEN_INVALID,
           least > 0 ? "is not a whole number from 1 to 2^48"
                     : "is not a whole number from 0 to 2^48");
    return least;
}

double kg_flags_number(kg_flags *flags, const char *name) {
    const char *text = kg_flags_text(flags, name);
    char *end = NULL;
    double number = text ? strtod(text, &end) : 0;
    if (end != text && *end == '\0' && isfinite(number))
        return number;
    refuse(flags, name, KGEN_INVALID, "is not a number");
    return 0;
}

const char *kg_flags_choice(kg_flags *flags, const char *name, const kg_spelling choices[]) {
    const char *text = kg_flags_text(flags, name);
    const char *ours = text ? kg_translate(choices, text) : NULL;
    if (ours)
        return ours;
    refuse(flags, name, KGEN_UNSUPPORTED, "is not supported");
    return choices[0].ours;
}

void kg_flags_allow(kg_flags *flags, const char *name, const char *values) {
    if (kg_flags_given(flags, name) && !kg_among(kg_flags_text(flags, name), values))
        refuse(flags, name, KGEN_UNSUPPORTED, "is not supported");
}
