/* A thread's few neighbouring elements of a view, for the GPU's direct kernels. */
#define BROADCAST 0
#define WIDE 1
#define STEPPED 2

/* They stay as loaded until they are used, so that no load waits for another. */
template <int DTYPE, int COUNT, int ACCESS> struct lanes {
    static constexpr int SIZE = KG_SIZE_OF(DTYPE);
    unsigned words[COUNT] = {};

    KG_INLINE void load(const void *tensor, kg_int offset, kg_int step) {
        const char *from = (const char *)tensor + (long long)offset * SIZE;
        if constexpr (ACCESS == WIDE) {
            kg_load<COUNT * SIZE>(from, words);
        } else {
            KG_UNROLL
            for (int i = 0; i < (ACCESS == BROADCAST ? 1 : COUNT); i++)
                kg_load<SIZE>(from + (long long)step * i * SIZE, &words[i]);
        }
    }

    /* Else zeros. It reads the tensor's start instead, as a branch would wait for its load. */
    KG_INLINE void load_if(bool wanted, const void *tensor, kg_int offset, kg_int step) {
        load(tensor, wanted ? offset : 0, step);
        KG_UNROLL
        for (int i = 0; i < COUNT; i++)
            words[i] &= -(unsigned)wanted;
    }

    KG_INLINE kg_sum<DTYPE> operator[](int i) const {
        return kg_unpack<DTYPE>(words + (ACCESS == STEPPED ? i : 0), ACCESS == WIDE ? i : 0);
    }
};

template <int DTYPE> KG_INLINE kg_sum<DTYPE> load_one(const void *tensor, kg_int offset) {
    lanes<DTYPE, 1, BROADCAST> one;
    one.load(tensor, offset, 0);
    return one[0];
}

template <int DTYPE, int COUNT>
KG_INLINE void store_wide(void *tensor, kg_int offset, const kg_sum<DTYPE> *values) {
    unsigned words[KG_WORDS(COUNT * KG_SIZE_OF(DTYPE))];
    kg_pack<DTYPE, COUNT>(values, words);
    kg_store<COUNT * KG_SIZE_OF(DTYPE)>((char *)tensor + (long long)offset * KG_SIZE_OF(DTYPE),
                                        words);
}

/* Adds up the sums of a team's members, by a tree in a fixed order; member 0 gets the total.
 * Members are APART threads apart. Every thread of the block must come here. */
template <int TEAM_SIZE, int APART, int BLOCK, int COUNT, class Sum>
KG_INLINE void add_team(Sum (&sums)[COUNT], int member) {
    Sum *own = (Sum *)kg_shared + kg_thread();
    KG_NO_UNROLL
    for (int half = TEAM_SIZE / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half) {
            KG_UNROLL
            for (int i = 0; i < COUNT; i++)
                own[i * BLOCK] = sums[i];
        }
        kg_barrier();
        if (member < half) {
            KG_UNROLL
            for (int i = 0; i < COUNT; i++)
                sums[i] += own[i * BLOCK + half * APART];
        }
    }
}
