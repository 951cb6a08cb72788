/* Vector arithmetic and edge accesses for the CPU's direct kernels. */
INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 sum) {
    if (INTEGER_SUMS)
        return (vf32)((vu32)a * (vu32)b + (vu32)sum);
    return a * b + sum;
}

INLINE vf32 add(vf32 a, vf32 b) {
    if (INTEGER_SUMS)
        return (vf32)((vu32)a + (vu32)b);
    return a + b;
}

#define HALF_TURN(l) (l ^ LANES / 2)
#define QUARTER_TURN(l) (l ^ LANES / 4)
#define OTHER_PAIR(l) (l ^ 2)
#define NEIGHBOUR(l) (l ^ 1)

INLINE vf32 add_lanes(vf32 v) {
    if (LANES > 4)
        v = add(v, SHUFFLE(v, v, HALF_TURN));
    if (LANES > 8)
        v = add(v, SHUFFLE(v, v, QUARTER_TURN));
    v = add(v, SHUFFLE(v, v, OTHER_PAIR));
    return add(v, SHUFFLE(v, v, NEIGHBOUR));
}

/* A compiler might otherwise load a value again for each of its taps. */
#if X86
#define KEEP_IN_REGISTER(value) __asm__("" : "+v"(value))
#else
#define KEEP_IN_REGISTER(value)
#endif

#define IS_CONSTANT(value, wanted) (__builtin_constant_p(value) && (value) == (wanted))

INLINE vf32 load_lanes(const void *from, kg_int step, int dtype) {
    return IS_CONSTANT(step, 0) ? load_splat(from, dtype) : load_stepped(from, step, dtype);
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
        return (vf32)((vi32)load_lanes(from, step, dtype) & mask);
    return load_where(from, step, mask, dtype);
}

/* The first `count` lanes; the others hold anything. */
INLINE vf32 load_some(const void *from, kg_int step, int count, int dtype) {
    if (count == LANES || IS_CONSTANT(step, 0))
        return load_lanes(from, step, dtype);
    if (IS_CONSTANT(step, 1))
        return load_first(from, count, dtype);
    return load_where(from, step, LANE_INDEX < count, dtype);
}

/* Each contraction has its own copy of these. */
#define lane_count SCOPED(lane_count)
#define add_step SCOPED(add_step)
#define add_steps SCOPED(add_steps)
#define epilogue SCOPED(epilogue)
#define store_row SCOPED(store_row)
#define tile_at SCOPED(tile_at)
#define finish_tile SCOPED(finish_tile)
