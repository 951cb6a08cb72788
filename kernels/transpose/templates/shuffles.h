/* Transposes one register tile of ROWS vectors. Each 16-byte piece of a vector works on a tile of
 * its own, so that no shuffle crosses pieces: loads and stores put the pieces where they belong.
 * With W elements in a piece, `split` turns a matrix [W][ROWS] into [ROWS][W] and `join` undoes
 * it. That serves a square tile, and as well an axis of 3 that shares pieces with its neighbour. */
#define PIECES (LANES / 4)
#define W (16 / ELEMENT_BYTES)

typedef element lanes VECTOR(4 * LANES);
typedef int piece VECTOR(16);

#define PIECE_START(i) ((i) / W * W)

#if ROWS % 2
/* An odd ROWS has an inverse modulo W, so a row's elements fall in W different lanes of the
 * interleaved registers. One shuffle moves them between there and their order in the row. */
#define PLACE(i) (PIECE_START(i) + ((i)*ROWS + row) % W)
#define ORIGIN(i) (PIECE_START(i) + ((i) + 16 - row) * ROWS * ROWS * ROWS % W)
#define OWNED(i) (element)((r * W + (i) % W) % ROWS == row ? -1 : 0)

#ifdef __clang__
#define AT_PLACE(i) v[PLACE(i)]
#define AT_ORIGIN(i) v[ORIGIN(i)]
#define PERMUTE(pick) ((lanes){EACH_ELEMENT(AT_##pick)})
#else
#define PERMUTE(pick) __builtin_shuffle(v, (lanes){EACH_ELEMENT(pick)})
#endif

INLINE void split(lanes rows[ROWS]) {
    lanes mixed[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) mixed[r] = rows[r];
    UNROLLED for (int row = 0; row < ROWS; row++) {
        lanes v = {0};
        UNROLLED for (int r = 0; r < ROWS; r++) v |= mixed[r] & (lanes){EACH_ELEMENT(OWNED)};
        rows[row] = PERMUTE(PLACE);
    }
}

INLINE void join(lanes rows[ROWS]) {
    lanes mixed[ROWS] = {0};
    UNROLLED for (int row = 0; row < ROWS; row++) {
        lanes v = rows[row], placed = PERMUTE(ORIGIN);
        UNROLLED for (int r = 0; r < ROWS; r++) mixed[r] |= placed & (lanes){EACH_ELEMENT(OWNED)};
    }
    UNROLLED for (int r = 0; r < ROWS; r++) rows[r] = mixed[r];
}
#else
/* Taken as one array of N elements, the registers are zipped by moving element p to 2p mod (N - 1).
 * A split moves it to pW mod (N - 1), which is log2(W) zips. */
#define ZIP_LOW(i) (PIECE_START(i) + (i) % W / 2 + (i) % 2 * PIECES * W)
#define ZIP_HIGH(i) (ZIP_LOW(i) + W / 2)
#define EVENS_FIRST(i) (PIECE_START(i) + (i)*2 % W + (i) % W * 2 / W)

#ifdef __clang__
#define PICK(a, b, pick) __builtin_shufflevector(a, b, EACH_ELEMENT(pick))
#else
#define PICK(a, b, pick) __builtin_shuffle(a, b, (lanes){EACH_ELEMENT(pick)})
#endif

INLINE void zip(lanes v[ROWS]) {
    lanes zipped[ROWS];
    UNROLLED for (int r = 0; r < ROWS / 2; r++) {
        zipped[2 * r] = PICK(v[r], v[r + ROWS / 2], ZIP_LOW);
        zipped[2 * r + 1] = PICK(v[r], v[r + ROWS / 2], ZIP_HIGH);
    }
    UNROLLED for (int r = 0; r < ROWS; r++) v[r] = zipped[r];
}

INLINE void unzip(lanes v[ROWS]) {
    vi32 sorted[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) sorted[r] = (vi32)PICK(v[r], v[r], EVENS_FIRST);
    UNROLLED for (int r = 0; r < ROWS / 2; r++) {
        v[r] = (lanes)SHUFFLE(sorted[2 * r], sorted[2 * r + 1], LOW_PAIRS);
        v[r + ROWS / 2] = (lanes)SHUFFLE(sorted[2 * r], sorted[2 * r + 1], HIGH_PAIRS);
    }
}

INLINE void split(lanes v[ROWS]) {
    UNROLLED for (int round = 0; round < __builtin_ctz(W); round++) zip(v);
}

INLINE void join(lanes v[ROWS]) {
    if (ROWS & (ROWS - 1)) {
        UNROLLED for (int round = 0; round < __builtin_ctz(W); round++) unzip(v);
    } else {
        UNROLLED for (int round = 0; round < __builtin_ctz(ROWS); round++) zip(v);
    }
}
#endif

#if FORM == JOIN
/* ROWS rows of the input become one stretch of the result. */
INLINE void move_tile(const struct block *block, kg_int m, kg_int n) {
    lanes v[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) v[r] = *(const lanes *)(source_row(block, m + r) + n);
    join(v);
    piece *to = (piece *)target_row(block, n);
    UNROLLED for (int i = 0; i < ROWS * PIECES; i++) {
        union {
            lanes whole;
            piece pieces[PIECES];
        } parts = {v[i % ROWS]};
        to[i] = parts.pieces[i / ROWS];
    }
}
#else
INLINE const piece *piece_at(const struct block *block, kg_int m, kg_int n, int r, int p) {
    if (FORM == SPLIT)
        return (const piece *)source_row(block, m) + p * ROWS + r;
    const struct arguments *args = block->args;
    if (M_AXES > 1 || __builtin_constant_p(A_M_STEP0))
        return (const piece *)(source_row(block, m + p * W + r) + n);
    /* Hiding the row keeps a compiler from chaining each address to the one before. */
    const element *row = source_row(block, m + r) + n;
    __asm__("" : "+r"(row));
    return (const piece *)(row + p * W * A_M_STEP0);
}

/* An insertion from memory needs no shuffle unit, but compilers do not choose one. */
INLINE lanes load_pieces(const struct block *block, kg_int m, kg_int n, int r) {
    lanes v;
#define PIECE(p) (*piece_at(block, m, n, r, p))
#if X86 && LANES == 8
    __asm__("vmovups %1, %x0" : "=x"(v) : "m"(PIECE(0)));
    __asm__("vinsertf128 $1, %1, %0, %0" : "+x"(v) : "m"(PIECE(1)));
#elif X86
    __asm__("vmovups %1, %x0" : "=v"(v) : "m"(PIECE(0)));
    __asm__("vinsertf32x4 $1, %1, %0, %0" : "+v"(v) : "m"(PIECE(1)));
    __asm__("vinsertf32x4 $2, %1, %0, %0" : "+v"(v) : "m"(PIECE(2)));
    __asm__("vinsertf32x4 $3, %1, %0, %0" : "+v"(v) : "m"(PIECE(3)));
#else
    UNROLLED for (int p = 0; p < PIECES; p++) __builtin_memcpy((piece *)&v + p, &PIECE(p), 16);
#endif
    return v;
}

INLINE void move_tile(const struct block *block, kg_int m, kg_int n) {
    lanes v[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) v[r] = load_pieces(block, m, n, r);
    split(v);
    UNROLLED for (int r = 0; r < ROWS; r++) * (lanes *)(target_row(block, n + r) + m) = v[r];
}
#endif
