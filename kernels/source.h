/* Builds a kernel: a prelude of macros in front of embedded templates, and the launch plan.
 *
 *     kg_source_define(source, tile_m, "TILE_M");      #define TILE_M 128
 *     kg_source_size(source, m, "M");                  #define M 1000, or (KG_SIZE(0)) if generic
 *     kg_source_append(source, kg_template_tiled);
 *     kg_source_launch(source, "kgen_tiled")->grid[0] = tiles;
 *
 * The first failure sticks, and kg_generate reports it. Every source opens with
 * kernels/templates/arguments.h, whose KG_SIZE reads `args`, a pointer that must be in scope. */
#ifndef KG_KERNELS_SOURCE_H
#define KG_KERNELS_SOURCE_H

#include "kernels/kernels.h"

typedef struct kg_source kg_source;

/* NULL when out of memory. */
kg_source *kg_source_open(bool generic);

/* Frees `source`, and fills `kernel` unless a failure stuck. */
kgen_status kg_source_close(kg_source *source, kg_kernel *kernel);

/* Sticks the result of a kg_fail. */
void kg_source_fail(kg_source *source, kgen_status status);

void kg_source_append(kg_source *source, const char *text);
void kg_source_print(kg_source *source, const char *format, ...) KG_PRINTF(2, 3);

/* A constant in every kernel: a parameter, or a fact about the problem that the code relies on. */
void kg_source_define(kg_source *source, int64_t value, const char *name, ...) KG_PRINTF(3, 4);

/* A constant in a tuned kernel, and an argument in a generic one. */
void kg_source_size(kg_source *source, int64_t value, const char *name, ...) KG_PRINTF(3, 4);

/* Writes "#define NAME " or "#define NAME(x) "; the caller prints the body and the newline. */
void kg_source_macro(kg_source *source, const char *name, ...) KG_PRINTF(2, 3);

/* From here on large sizes are 64-bit constants, so that an int times a stride cannot overflow. */
void kg_source_use_long_sizes(kg_source *source);

/* Writes a size inside an expression: its value, or the argument that holds it. */
void kg_source_size_term(kg_source *source, int64_t value);

/* Macros defined between these two are undefined again, so that one source can hold a template
 * once per contraction. SCOPED(name) gives `name_0` in the first scope, `name_1` in the next, and
 * so on; begin returns that number. */
int kg_source_begin_scope(kg_source *source);
void kg_source_end_scope(kg_source *source);

void kg_source_option(kg_source *source, const char *options);

/* Adds a launch with a grid and block of 1. Never NULL. */
kg_launch *kg_source_launch(kg_source *source, const char *symbol, ...) KG_PRINTF(2, 3);

/* Adds a tensor map to the plan; returns its place among them. */
int kg_source_tensor_map(kg_source *source, const kg_tensor_map *map);

/* Reserves workspace for the whole plan; returns its offset, a multiple of KG_WORKSPACE_ALIGN. */
int64_t kg_source_workspace(kg_source *source, int64_t bytes);

#endif
