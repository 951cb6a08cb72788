/* A place in a view is an offset and the positions that its bounds test. For CPUs and GPUs. */
#ifdef KG_INLINE
#define INLINE KG_INLINE
#endif

typedef struct {
    kg_int offset, bound[3];
} place;

INLINE place place_of(kg_int offset, kg_int bound0, kg_int bound1, kg_int bound2) {
    place made = {offset, {bound0, bound1, bound2}};
    return made;
}

INLINE place moved(place from, place step, kg_int times) {
    return place_of(from.offset + step.offset * times, from.bound[0] + step.bound[0] * times,
                    from.bound[1] + step.bound[1] * times, from.bound[2] + step.bound[2] * times);
}

INLINE place plus(place first, place second) {
    return moved(first, second, 1);
}

INLINE int is_below(kg_int position, kg_int limit) {
    return sizeof(kg_int) == 4 ? (unsigned)position < (unsigned)limit
                               : (unsigned long long)position < (unsigned long long)limit;
}

/* Tests all bounds but those in `skipped`, which has one bit for each. */
INLINE int is_inside(place at, place limits, int skipped) {
    return (skipped & 1 || is_below(at.bound[0], limits.bound[0])) &&
           (skipped & 2 || is_below(at.bound[1], limits.bound[1])) &&
           (skipped & 4 || is_below(at.bound[2], limits.bound[2]));
}

#define BASE(V) place_of(V##_BASE, V##_BOUND0_BASE, V##_BOUND1_BASE, V##_BOUND2_BASE)
#define LIMITS(V) place_of(0, V##_BOUND0_LIMIT, V##_BOUND1_LIMIT, V##_BOUND2_LIMIT)
#define ALONG(V, X, i) place_of(V##_##X(i), V##_BOUND0_##X(i), V##_BOUND1_##X(i), V##_BOUND2_##X(i))
#define PLACE_STEP \
    place_of(A_PLACE_STEP, A_BOUND0_PLACE_STEP, A_BOUND1_PLACE_STEP, A_BOUND2_PLACE_STEP)

/* The tile whose first row is m and first lane n. Rows before `fresh` are its neighbour's too. */
typedef struct {
    kg_int batch, m, n;
    int fresh;
    place in_A, in_B, in_OUT; /* where its batch starts */
} tile;

#define BATCH_START(V, batch) plus(BASE(V), ALONG(V, BATCH, batch))
#define FIRST_TILE(batch) \
    { batch, 0, 0, 0, BATCH_START(A, batch), BATCH_START(B, batch), BATCH_START(OUT, batch) }

#define ORIGIN(V, t) plus((t).in_##V, ALONG(V, N, (t).n))

/* Place s of a tile, from its origin. */
#define PLACE(t, s) \
    (M_AXES > 1 ? ALONG(A, M, (t).m + (s)) : moved(ALONG(A, M, (t).m), PLACE_STEP, s))

/* The row that reads place s at a tap, or -1. */
INLINE int row_reading(int s, int tap, int stride, int dilation, int rows) {
    int from_first = s - tap * dilation;
    return from_first >= 0 && from_first % stride == 0 && from_first / stride < rows
               ? from_first / stride
               : -1;
}
#define ROW_READING(s, tap) row_reading(s, tap, STRIDE, DILATION, ROWS)

#define B_MEMORY \
    (PACKED ? (const char *)args->workspace + PACKED_AT : (const char *)args->operands[B_OPERAND])
#define PIECES(size, length) (((size) + (length)-1) / (length))
