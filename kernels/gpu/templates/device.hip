/* What differs between AMD and NVIDIA, but for the matrix instructions. Data moves as 32-bit
 * words; one or two bytes travel in the low end of a word. */
#if KG_AMD
#define KG_INLINE __attribute__((device, always_inline)) inline
#define KG_KERNEL(threads) \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define KG_ROOMY_KERNEL KG_KERNEL
#define KG_SHARED __attribute__((shared))
#else
#define KG_INLINE __device__ __forceinline__
#define KG_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
/* Left to itself, ptxas may spill a small kernel so that one more block fits. */
#define KG_ROOMY_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define KG_SHARED __shared__
#endif

#define KG_UNROLL _Pragma("unroll")
#define KG_NO_UNROLL _Pragma("unroll 1")
#define KG_WORDS(bytes) (((bytes) + 3) / 4)
#define KG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KG_MAX(a, b) ((a) > (b) ? (a) : (b))

/* base + (NAME_THREAD(thread) ^ NAME(i)), in a form whose last term can be an immediate. */
#define KG_ADDRESS(base, NAME, thread, i) KG_ADDRESS_OF(base, NAME, thread, i)
#define KG_ADDRESS_OF(base, NAME, thread, i)                             \
    ((base) + (NAME##_THREAD(thread) ^ (NAME(i) & NAME##_THREAD_MASK)) + \
     (NAME(i) & ~NAME##_THREAD_MASK))

/* The launch's dynamic shared memory. */
extern KG_SHARED __attribute__((aligned(1024))) char kg_shared[];

template <bool FIRST, class A, class B> struct kg_choice { typedef A type; };
template <class A, class B> struct kg_choice<false, A, B> { typedef B type; };
template <bool FIRST, class A, class B> using kg_either = typename kg_choice<FIRST, A, B>::type;

template <class To, class From> KG_INLINE To kg_bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
    union {
        From from;
        To to;
    } both = {from};
    return both.to;
}

#if KG_AMD
template <class T, int COUNT> using kg_vector = T __attribute__((ext_vector_type(COUNT)));

KG_INLINE int kg_thread() {
    return __builtin_amdgcn_workitem_id_x();
}

KG_INLINE kg_int kg_block() {
    kg_int plane = __builtin_amdgcn_workgroup_id_z();
    kg_int line = plane * KG_FOLD_Y + __builtin_amdgcn_workgroup_id_y();
    return line * KG_FOLD_X + __builtin_amdgcn_workgroup_id_x();
}

/* Tells the compiler that every lane of the wave has this value. */
KG_INLINE int kg_uniform(int value) {
    return __builtin_amdgcn_readfirstlane(value);
}

/* Orders shared memory only. From gfx10 on, a work-group fence would also wait for every global
 * load in flight, so the wait is spelled out. */
KG_INLINE void kg_barrier() {
#if KG_GENERATION >= 10
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
#if KG_GENERATION == 12
    asm volatile("s_wait_dscnt 0" ::: "memory");
#else
    __builtin_amdgcn_s_waitcnt(KG_GENERATION == 11 ? 0xfc07 : 0xc07f);
#endif
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#elif KG_GENERATION == 9
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_s_waitcnt(0xc07f);
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#endif
}

/* The compiler moves no instruction across this point. */
KG_INLINE void kg_pin_schedule() {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
    __builtin_amdgcn_sched_barrier(0);
#endif
}

/* Byte i of the result is the byte of high:low that nibble i of `picks` names. */
KG_INLINE unsigned kg_permute(unsigned low, unsigned high, unsigned picks) {
    unsigned bytes = (picks & 0xf) | (picks & 0xf0) << 4 | (picks & 0xf00) << 8;
    return __builtin_amdgcn_perm(high, low, bytes | (picks & 0xf000) << 12);
}
#else
template <class T, int COUNT> struct __align__(sizeof(T) * COUNT) kg_vector {
    T at[COUNT];
    KG_INLINE T &operator[](int place) {
        return at[place];
    }
};

KG_INLINE int kg_thread() {
    return threadIdx.x;
}

KG_INLINE kg_int kg_block() {
    return ((kg_int)blockIdx.z * KG_FOLD_Y + blockIdx.y) * KG_FOLD_X + blockIdx.x;
}

KG_INLINE int kg_uniform(int value) {
    return value;
}

KG_INLINE void kg_barrier() {
    __syncthreads();
}

KG_INLINE void kg_pin_schedule() {}

KG_INLINE unsigned kg_permute(unsigned low, unsigned high, unsigned picks) {
    return __byte_perm(low, high, picks);
}
#endif

/* The type that one instruction moves. */
template <int BYTES>
using kg_chunk = kg_either<
    (BYTES > 4), kg_vector<unsigned, (BYTES > 8 ? 4 : 2)>,
    kg_either<BYTES == 4, unsigned, kg_either<BYTES == 2, unsigned short, unsigned char>>>;

/* A chunk in memory. Only AMD's global memory takes one that is less than naturally aligned. */
#if KG_AMD
template <int BYTES, int ALIGN>
struct __attribute__((packed, may_alias, aligned(ALIGN))) kg_stored {
    kg_chunk<BYTES> chunk;
};
#else
template <int BYTES, int ALIGN> struct kg_stored {
    static_assert(ALIGN == BYTES, "NVIDIA has no unaligned access");
    kg_chunk<BYTES> chunk;
};
#endif

template <int BYTES> KG_INLINE void kg_to_words(kg_chunk<BYTES> chunk, unsigned *words) {
    if constexpr (BYTES <= 4) {
        words[0] = chunk;
    } else {
        KG_UNROLL
        for (int word = 0; word < BYTES / 4; word++)
            words[word] = chunk[word];
    }
}

/* Global or shared memory; BYTES is any power of two. */
template <int BYTES, int ALIGN = BYTES> KG_INLINE void kg_load(const void *from, unsigned *words) {
    constexpr int WIDTH = KG_MIN(BYTES, 16);
    KG_UNROLL
    for (int part = 0; part < BYTES / WIDTH; part++)
        kg_to_words<WIDTH>(((const kg_stored<WIDTH, KG_MIN(ALIGN, WIDTH)> *)from)[part].chunk,
                           words + 4 * part);
}

template <int BYTES, int ALIGN = BYTES> KG_INLINE void kg_store(void *to, const unsigned *words) {
    constexpr int WIDTH = KG_MIN(BYTES, 16);
    KG_UNROLL
    for (int part = 0; part < BYTES / WIDTH; part++) {
        kg_chunk<WIDTH> chunk;
        if constexpr (WIDTH <= 4) {
            chunk = words[0];
        } else {
            KG_UNROLL
            for (int word = 0; word < WIDTH / 4; word++)
                chunk[word] = words[4 * part + word];
        }
        ((kg_stored<WIDTH, KG_MIN(ALIGN, WIDTH)> *)to)[part].chunk = chunk;
    }
}

/* The bits of element `place` of an array of SIZE-byte elements. */
template <int SIZE> KG_INLINE unsigned kg_element(const unsigned *words, int place) {
    return words[place * SIZE / 4] >> (place * SIZE % 4 * 8) & 0xffffffffU >> (32 - 8 * SIZE);
}

/* Two bytes, in the half that `first` is odd or even for. The other half has their neighbours,
 * which the next word of a transpose needs. */
KG_INLINE unsigned kg_byte_pairs(const unsigned *words, int first, int second) {
    int odd = first & 1, pair = (first % 4 ^ odd) | (4 + (second % 4 ^ odd)) << 4;
    return kg_permute(words[first / 4], words[second / 4], pair | (pair ^ 0x11) << 8);
}

/* One word from the elements at 4 / SIZE places, which must be constants. Fill `places` without a
 * loop: older compilers unroll one too late to keep `words` in registers. */
template <int SIZE> KG_INLINE unsigned kg_gather_word(const unsigned *words, const int *places) {
    if constexpr (SIZE == 4) {
        return words[places[0]];
    } else if constexpr (SIZE == 2) {
        if (places[0] % 2 == 0 && places[1] == places[0] + 1)
            return words[places[0] / 2];
        return kg_permute(words[places[0] / 2], words[places[1] / 2],
                          0x5410 + places[0] % 2 * 0x22 + places[1] % 2 * 0x2200);
    } else {
        if (places[0] % 4 == 0 && places[1] == places[0] + 1 && places[2] == places[0] + 2)
            return words[places[0] / 4];
        return kg_permute(kg_byte_pairs(words, places[0], places[1]),
                          kg_byte_pairs(words, places[2], places[3]),
                          0x5410 + places[0] % 2 * 0x22 + places[2] % 2 * 0x2200);
    }
}

typedef kg_either<sizeof(kg_int) == 4, unsigned, unsigned long long> kg_natural;

/* 0 <= position < limit */
KG_INLINE bool kg_within(kg_int position, kg_int limit) {
    return (kg_natural)position < (kg_natural)limit;
}
