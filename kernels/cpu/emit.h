/* Writes the pieces that the CPU solvers share. Each piece is a scope of its own, whose views are
 * simplified for the operands it touches; kg_emit_jobs names them for the solver's template. */
#ifndef KG_KERNELS_CPU_EMIT_H
#define KG_KERNELS_CPU_EMIT_H

#include "kernels/cpu/shape.h"

/* The most rows of a register tile, and the longest lists that packing keeps on the stack. */
enum { KG_MAX_ROWS = 16, KG_MAX_SWEEPS = 128, KG_MAX_LINES = 27, KG_STAGED_VECTORS = 64 };

typedef struct {
    int lanes, group;
    bool along_k;          /* whether the operand is read with its lanes along k */
    int64_t panel_columns; /* 0 for a, which is packed as rows */
    int64_t pitch;         /* words from one row or panel to the next */
    bool in_tile;          /* whether tiles may pack it too, through templates/lines.h */
} kg_packing;

typedef struct {
    int left, right, result;
} kg_scopes;

/* kg_source_size, except that 0 is a constant even in a generic kernel. */
void kg_emit_size_or_zero(kg_source *source, int64_t value, const char *name);

/* Once per source. */
void kg_emit_layers(kg_source *source, const kg_task *task, int lanes, kg_product product);

/* SCOPED(epilogue), for a scope that has the prelude's indices and views. */
void kg_emit_epilogue(kg_source *source);

/* These three return their scope. */
int kg_emit_in_place(kg_source *source, const kg_shape *shape, const kg_side *side, bool indirect);
int kg_emit_packer(kg_source *source, const kg_shape *shape, const kg_side *side,
                   const kg_packing *packing);
int kg_emit_result(kg_source *source, const kg_shape *shape, const kg_split *split, int lanes);

/* Opens the solver's scope, with the sizes, the split, and LEFT(name), RIGHT(name) and
 * RESULT(name) for the functions of the others. */
int kg_emit_begin_jobs(kg_source *source, const kg_shape *shape, const kg_split *split,
                       kg_scopes scopes);

/* After the solver has defined run_job: the entry point and the launches. */
void kg_emit_end_jobs(kg_source *source, const kg_split *split, kg_scopes scopes, int scope);

/* All of a contraction with an empty k. */
void kg_emit_fill(kg_source *source, const kg_task *task, const kg_contraction *contraction,
                  int lanes);

#endif
