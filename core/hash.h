/* Code objects are named by the SHA-256 of their bytes. */
#ifndef KG_CORE_HASH_H
#define KG_CORE_HASH_H

#include <stddef.h>

/* Lower-case hexadecimal; the empty string names no code. */
typedef struct {
    char hex[65];
} kg_hash;

/* Bytes from malloc, which their holder frees. */
typedef struct {
    void *data;
    size_t size;
} kg_bytes;

kg_hash kg_hash_of(const void *data, size_t size);

#endif
