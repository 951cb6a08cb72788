/* One matrix instruction, on operands that lie in memory lane after lane. */
template <class T, int COUNT> using vector = T __attribute__((ext_vector_type(COUNT)));

extern "C" __global__ void probe(buffers given) {
    unsigned t = threadIdx.x;
    auto a = ((A_TYPE *)given.a)[t];
    auto b = ((B_TYPE *)given.b)[t];
    auto c = ((D_TYPE *)given.c)[t];
#ifdef __AMDGCN__
    c = INSTRUCTION;
#else
    asm(INSTRUCTION " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
    ((D_TYPE *)given.out)[t] = c;
}
