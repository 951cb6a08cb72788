/* Edge accesses for the CPU's direct kernels. */
#define PRAGMA(text) _Pragma(#text)
#define UNROLLED_BY(count) PRAGMA(GCC unroll count)

/* Where steps are arguments, a compiler would work out every place of a tile ahead of its short
 * sum, and keep them on the stack. Hiding the result leaves one addition for each. */
INLINE kg_int hidden_sum(kg_int value, kg_int step, int hides) {
    value += step;
    if (hides && !IS_CONSTANT(step, 0))
        __asm__("" : "+r"(value));
    return value;
}

INLINE place next_place(place at, place step, int with_bounds) {
    const int varies = !__builtin_constant_p(step.offset);
    return place_of(hidden_sum(at.offset, step.offset, varies),
                    hidden_sum(at.bound[0], step.bound[0], varies && with_bounds),
                    hidden_sum(at.bound[1], step.bound[1], varies && with_bounds),
                    hidden_sum(at.bound[2], step.bound[2], varies && with_bounds));
}

/* The lanes outside `mask` are 0. They are read too, if that stays inside the tensor. */
INLINE vf32 load_masked(const void *tensor, kg_int offset, kg_int step, kg_int span, vi32 mask,
                        int dtype) {
    const char *from = AT(tensor, offset, dtype);
#if X86
    if (IS_CONSTANT(step, 1) && SIZE_OF(dtype) == 4) {
        vf32 lanes;
#if LANES == 8
        __asm__("vmaskmovps %1, %2, %0" : "=x"(lanes) : "m"(*(const vf32 *)from), "x"(mask));
#else
        unsigned short bits;
        __asm__("vpmovd2m %1, %0" : "=k"(bits) : "v"(mask));
        __asm__("vmovups %1, %0%{%2%}%{z%}" : "=v"(lanes) : "m"(*(const vf32 *)from), "Yk"(bits));
#endif
        return lanes;
    }
#endif
    if (LIKELY(IS_CONSTANT(step, 0) || is_below(offset, most(span - (LANES - 1) * step, 0))))
        return (vf32)((vi32)load_run(from, step, LANES, dtype) & mask);
    return load_where(from, step, mask, dtype);
}

/* Each contraction has its own copy of these. */
#define lane_count SCOPED(lane_count)
#define add_step SCOPED(add_step)
#define add_steps SCOPED(add_steps)
#define store_row SCOPED(store_row)
#define prefetch_below SCOPED(prefetch_below)
#define tile_at SCOPED(tile_at)
#define finish_tile SCOPED(finish_tile)
