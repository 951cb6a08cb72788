/* The ways into shared memory, and from there into a matrix instruction's registers. */
KG_INLINE long long kg_uniform(long long value) {
    return (long long)kg_uniform((int)(value >> 32)) << 32 | (unsigned)kg_uniform((int)value);
}

#if KG_AMD
typedef kg_vector<int, 4> kg_descriptor;
typedef __attribute__((address_space(3))) void *kg_local;

/* Named as LLVM intrinsics, as older compilers have no builtins for them. */
#define KG_BUFFER_LOAD(bytes, type)                                 \
    __attribute__((device)) kg_chunk<bytes> kg_buffer_load_##bytes( \
        kg_descriptor, int, int, int) __asm("llvm.amdgcn.raw.buffer.load." type)
KG_BUFFER_LOAD(1, "i8");
KG_BUFFER_LOAD(2, "i16");
KG_BUFFER_LOAD(4, "i32");
KG_BUFFER_LOAD(8, "v2i32");
KG_BUFFER_LOAD(16, "v4i32");
__attribute__((device)) void kg_buffer_copy(kg_descriptor, kg_local, int, int, int, int,
                                            int) __asm("llvm.amdgcn.raw.buffer.load.lds");

/* The 2 GiB after a base that the whole wave shares. The hardware's range check yields zeros past
 * that, so a lane pads by asking for OUTSIDE, and a buffer that is not live reads nothing. */
struct kg_buffer {
    static constexpr int OUTSIDE = -0x7fffffff - 1;
    kg_descriptor descriptor;

    KG_INLINE kg_buffer(const void *base, bool live) {
        long long address = kg_uniform((long long)base);
        descriptor = {(int)address, (int)(address >> 32), kg_uniform(live ? 0x7fffffff : 0),
                      KG_BUFFER_FORMAT};
    }

    template <int BYTES>
    KG_INLINE void load(bool valid, int lane, int wave, unsigned *words) const {
        lane = valid ? lane : OUTSIDE;
        if constexpr (BYTES == 16)
            kg_to_words<16>(kg_buffer_load_16(descriptor, lane, wave, 0), words);
        else if constexpr (BYTES == 8)
            kg_to_words<8>(kg_buffer_load_8(descriptor, lane, wave, 0), words);
        else if constexpr (BYTES == 4)
            words[0] = kg_buffer_load_4(descriptor, lane, wave, 0);
        else if constexpr (BYTES == 2)
            words[0] = kg_buffer_load_2(descriptor, lane, wave, 0);
        else
            words[0] = kg_buffer_load_1(descriptor, lane, wave, 0);
    }

    /* The lanes' bytes land one after another from `to`, which is the wave's. */
    template <int BYTES> KG_INLINE void copy(bool valid, int lane, int wave, char *to) const {
        kg_buffer_copy(descriptor, (kg_local)to, BYTES, valid ? lane : OUTSIDE, wave, 0, 0);
    }
};

KG_INLINE void kg_end_copies() {}

/* Waits for all but the last GROUPS groups of copies, each of at least EACH instructions. */
template <int GROUPS, int EACH> KG_INLINE void kg_await_copies() {
    constexpr int LEFT = KG_MIN(GROUPS * EACH, 63);
    __builtin_amdgcn_s_waitcnt(0x0f70 | (LEFT & 15) | LEFT >> 4 << 14);
}

/* Sixteen lanes read a 4 x 16 block of 16-bit elements, and each gets one column. */
template <int BYTES, bool TRANSPOSED>
KG_INLINE void kg_read_matrix(const char *from, unsigned *words) {
#ifdef __gfx950__
    typedef __attribute__((address_space(3))) kg_vector<short, 4> *local;
    kg_to_words<8>(kg_bit_cast<kg_chunk<8>>(__builtin_amdgcn_ds_read_tr16_b64_v4i16((local)from)),
                   words);
#endif
}
#else
KG_INLINE unsigned kg_local(const char *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

/* Copies zeros, and reads nothing, where it is not valid. */
template <int BYTES> KG_INLINE void kg_copy(bool valid, const void *from, char *to) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(kg_local(to)), "l"(from),
                     "r"(valid ? 16 : 0));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(kg_local(to)), "l"(from),
                     "n"(BYTES), "r"(valid ? BYTES : 0));
}

KG_INLINE void kg_end_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int GROUPS, int EACH> KG_INLINE void kg_await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(GROUPS) : "memory");
}

/* Each eight lanes name the rows of an 8 x 8 matrix, and every lane gets one word of each. */
template <int BYTES, bool TRANSPOSED>
KG_INLINE void kg_read_matrix(const char *from, unsigned *words) {
#define KG_FOUR_WORDS(kind)                                                                 \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])           \
                 : "r"(kg_local(from)))
#define KG_TWO_WORDS(kind)                                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" kind ".shared.b16 {%0, %1}, [%2];" \
                 : "=r"(words[0]), "=r"(words[1])                                   \
                 : "r"(kg_local(from)))
    if constexpr (BYTES == 16 && TRANSPOSED)
        KG_FOUR_WORDS(".trans");
    else if constexpr (BYTES == 16)
        KG_FOUR_WORDS("");
    else if constexpr (TRANSPOSED)
        KG_TWO_WORDS(".trans");
    else
        KG_TWO_WORDS("");
}
#endif

/* A chunk that hangs over an end of its tensor, read element by element with zeros outside. */
template <int SIZE, int BYTES>
KG_INLINE void kg_load_edge(const void *tensor, kg_int offset, kg_int span, unsigned *words) {
    unsigned long long low = 0, high = 0;
    KG_NO_UNROLL
    for (int at = BYTES / SIZE - 1; at >= 0; at--) {
        high = high << 8 * SIZE | low >> (64 - 8 * SIZE);
        low <<= 8 * SIZE;
        if (kg_within(offset + at, span))
            low |= ((const kg_chunk<SIZE> *)tensor)[offset + at];
    }
    KG_UNROLL
    for (int word = 0; word < KG_WORDS(BYTES); word++)
        words[word] = (word < 2 ? low : high) >> word % 2 * 32;
}

/* Moves 2 * WORDS words down by fewer than 4 * WORDS bytes. The first WORDS are the result. */
template <int WORDS> KG_INLINE void kg_shift_down(unsigned *words, int bytes) {
    KG_UNROLL
    for (int distance = WORDS / 2; distance > 0; distance /= 2) {
        KG_UNROLL
        for (int word = 0; word < WORDS + distance; word++) {
            unsigned moved = words[word + distance], unmoved = words[word];
            words[word] = bytes & 4 * distance ? moved : unmoved;
        }
    }
    KG_UNROLL
    for (int word = 0; word < WORDS; word++)
        words[word] = kg_permute(words[word], words[word + 1], 0x3210 + 0x1111 * (bytes & 3));
}

/* Clears each element whose bit in `kept` is 0. */
template <int SIZE, int WORDS> KG_INLINE void kg_keep_elements(unsigned *words, unsigned kept) {
    KG_UNROLL
    for (int word = 0; word < WORDS; word++) {
        unsigned masks[4 / SIZE];
        const int places[] = {0, 4 / SIZE, 8 / SIZE, 12 / SIZE};
        KG_UNROLL
        for (int at = 0; at < 4 / SIZE; at++)
            masks[at] = (int)(kept << (31 - word * 4 / SIZE - at)) >> 31;
        words[word] &= kg_gather_word<SIZE>(masks, places);
    }
}
