/* activate(x) applies ACTIVATION to each lane. A NaN stays a NaN. */
INLINE vf32 relu(vf32 x) {
    return (vf32)((vi32)x & ~(x < 0));
}

#if ACTIVATION > KG_RELU
#define ROUNDER 0x1.8p23f /* leaves the nearest integer in the low bits of a sum */

/* For |x| <= 87, to about 2e-7 of the result. */
INLINE vf32 exponential(vf32 x) {
    vf32 shifted = x * 1.44269504f + ROUNDER, twos = shifted - ROUNDER;
    vf32 r = x - twos * 0.693359375f + twos * 2.12194440e-4f;
    vf32 series = 1.0f / 120 + r * (1.0f / 720);
    series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * series))));
    return (vf32)((vu32)series + ((vu32)shifted << 23));
}

/* x / (1 + exp(-gate)) */
INLINE vf32 gated(vf32 x, vf32 gate) {
    vf32 decay = (vf32)((vi32)exponential(-gate) & (gate < 87));
    return (vf32)((vi32)(x / (1 + decay)) & ~(gate < -87));
}

/* The normal tail at 0.75 (i + t), for |t| <= 1/2, as polynomials in t: a column for each i, from
 * the highest power down. They are least-squares fits at Chebyshev nodes, good to 3e-7. */
static const float normal_tail[6][8] = {
    {-2.14778306e-03f, 1.54493937e-05f, 1.36038044e-03f, 1.24644081e-04f, -2.57930020e-04f,
     -8.28830671e-05f, -9.78667777e-06f, -5.40861038e-07f},
    {-1.63294259e-04f, -7.05807097e-03f, -1.96295721e-03f, 1.87602115e-03f, 1.05861982e-03f,
     2.01677918e-04f, 1.78747596e-05f, 8.06789615e-07f},
    {2.80980729e-02f, 9.26591083e-03f, -1.13793556e-02f, -9.06812400e-03f, -2.49354169e-03f,
     -3.23628366e-04f, -2.15626351e-05f, -7.64344179e-07f},
    {-5.91413027e-06f, 6.35025501e-02f, 5.46441153e-02f, 2.00914070e-02f, 3.73873790e-03f,
     3.71049711e-04f, 2.00861232e-05f, 5.99611496e-07f},
    {-2.99206436e-01f, -2.25853145e-01f, -9.71383229e-02f, -2.38046814e-02f, -3.32386675e-03f,
     -2.64453469e-04f, -1.19900478e-05f, -3.09846428e-07f},
    {5.00000000e-01f, 2.26627603e-01f, 6.68071508e-02f, 1.22243874e-02f, 1.34990679e-03f,
     8.84287947e-05f, 3.39967073e-06f, 7.61892807e-08f},
};

/* Its chain of operations is short, so that the processor overlaps those of many vectors. */
INLINE vf32 gelu(vf32 x) {
    vf32 size = (vf32)((vi32)x & 0x7fffffff), piece = size * (4.0f / 3) + ROUNDER;
    vf32 t = size * (4.0f / 3) - (piece - ROUNDER), tail = look_up(normal_tail[0], (vi32)piece);
    UNROLLED for (int power = 1; power < 6; power++) {
        tail = tail * t + look_up(normal_tail[power], (vi32)piece);
    }
    return relu(x) - (vf32)((vi32)(size * tail) & (size < 5.62f));
}
#endif

INLINE vf32 activate(vf32 x) {
#if ACTIVATION == KG_RELU
    return relu(x);
#elif ACTIVATION == KG_GELU
    return gelu(x);
#elif ACTIVATION == KG_GELU_TANH
    return gated(x, x * (1.59576912f + 0.0713548163f * x * x));
#elif ACTIVATION == KG_SILU
    return gated(x, x);
#else
    return x;
#endif
}
