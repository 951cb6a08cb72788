/* activate(x) applies ACTIVATION to each lane. A NaN stays a NaN. */
INLINE vf32 relu(vf32 x) {
    return (vf32)((vi32)x & ~(x < 0));
}

#if ACTIVATION > KG_RELU
/* For |x| <= 87, to about 2e-7 of the result. */
INLINE vf32 exponential(vf32 x) {
    const float rounder = 0x1.8p23f; /* leaves the nearest integer in the low bits of a sum */
    vf32 shifted = x * 1.44269504f + rounder, twos = shifted - rounder;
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

/* The normal tail is Abramowitz and Stegun's 7.1.26, which is within 8e-8. */
INLINE vf32 gelu(vf32 x) {
    vf32 size = (vf32)((vi32)x & 0x7fffffff), t = 1 / (1 + 0.231641888f * size);
    vf32 series = 0.710706871f + t * (-0.726576014f + t * 0.530702715f);
    series = t * (0.127414796f + t * (-0.142248368f + t * series));
    vf32 tail = series * exponential(-0.5f * x * x);
    return relu(x) - (vf32)((vi32)(size * tail) & (size < 12));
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
