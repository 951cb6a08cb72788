/* Walks k in boxes of TILE_K elements. A box takes a power of two from each k axis, so a thread's
 * place in it never changes, and moving on is an addition with carries that the whole block shares.
 * Nothing is divided.
 *
 * The walk starts at the last box and wraps around to the first. Only that box can hold the end of
 * a plain k, or of a tensor, so most kernels take care once, before their main loop.
 * Where no box needs care, tiles may STAGGER their starts: with rows a power of two apart, they
 * would otherwise all ask the same memory channel at once. */
struct k_box {
    kg_int at[K_BOX_AXES];

    /* The place of element k of a box. */
    static KG_INLINE k_box inside(int k) {
        const int bits[] = K_BOX_BITS;
        k_box place;
        KG_UNROLL
        for (int axis = 0; axis < K_BOX_AXES; axis++) {
            place.at[axis] = k & ((1 << bits[axis]) - 1);
            k >>= bits[axis];
        }
        return place;
    }

    KG_INLINE kg_int dot(const kg_int *steps) const {
        kg_int sum = 0;
        KG_UNROLL
        for (int axis = 0; axis < K_BOX_AXES; axis++)
            sum += at[axis] * steps[axis];
        return sum;
    }
};

struct k_cursor {
    k_box corner;
    kg_int left; /* boxes, this one included */

    KG_INLINE void start(const struct arguments *args, kg_int first, kg_int count, kg_int stagger) {
        const int bits[] = K_BOX_BITS;
        const kg_int extents[] = K_EXTENTS;
        kg_int box = STAGGER ? KG_MOD(first + stagger, K_BOXES) : (first > 0 ? first : K_BOXES) - 1;
        KG_UNROLL
        for (int axis = 0; axis < K_BOX_AXES; axis++) {
            kg_int boxes = ((extents[axis] - 1) >> bits[axis]) + 1;
            corner.at[axis] = kg_uniform(axis < K_BOX_AXES - 1 ? KG_MOD(box, boxes) : box)
                              << bits[axis];
            box = KG_DIV(box, boxes);
        }
        left = count;
    }

    KG_INLINE void advance(const struct arguments *args) {
        const int bits[] = K_BOX_BITS;
        const kg_int extents[] = K_EXTENTS;
        kg_int carry = -1;
        KG_UNROLL
        for (int axis = 0; axis < K_BOX_AXES; axis++) {
            kg_int next = corner.at[axis] + (carry & 1 << bits[axis]);
            /* A mask, since AMD's compiler takes a bool to the vector unit to make it a number. */
            carry = (extents[axis] - 1 - next) >> (8 * sizeof(kg_int) - 1);
            corner.at[axis] = next & ~carry;
        }
        left--;
    }
};
