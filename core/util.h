/* Arithmetic, time and seeded randomness that every folder needs. */
#ifndef KG_CORE_UTIL_H
#define KG_CORE_UTIL_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define KG_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t kg_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t kg_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t kg_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t kg_round_up(int64_t a, int64_t multiple) {
    return kg_ceil_div(a, multiple) * multiple;
}

static inline int64_t kg_gcd(int64_t a, int64_t b) {
    return b == 0 ? (a < 0 ? -a : a) : kg_gcd(b, a % b);
}

static inline bool kg_is_power_of_two(int64_t value) {
    return value > 0 && (value & (value - 1)) == 0;
}

/* Rounds down; value > 0. */
static inline int kg_log2(int64_t value) {
    return 63 - __builtin_clzll((unsigned long long)value);
}

/* Seconds on the monotonic clock, which all processes of a machine share. */
static inline double kg_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* SplitMix64: any seed will do, so an element's index can seed its own value. */
static inline uint64_t kg_random(uint64_t *state) {
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}

/* Both ends included. */
static inline int64_t kg_random_between(uint64_t *state, int64_t low, int64_t high) {
    return low + (int64_t)(kg_random(state) % (uint64_t)(high - low + 1));
}

#endif
