/* A tensor's memory on a device, with poison in its gaps and on both sides.
 *
 * Only "pieces" are ever touched: stretches of elements with small gaps, and a margin around each.
 * So a tensor with huge strides costs a few pages. */
#ifndef KG_TUNER_VERIFY_BUFFER_H
#define KG_TUNER_VERIFY_BUFFER_H

#include "device/testbed.h"
#include "tuner/verify/pattern.h"

typedef enum {
    KG_PLACE_LOOSE, /* aligned as promised and no more */
    KG_PLACE_FLUSH, /* as close to the end of its memory as that alignment allows */
    KG_PLACE_USUAL  /* aligned as a framework's allocator would */
} kg_placement;

typedef struct {
    kg_device *device;
    bool on_host;
    kg_tensor tensor;
    int element_size;
    int64_t align;
    bool gapless;
    kg_nest pieces; /* lane 0 is a piece's offset in elements */
    int64_t piece_bytes;
    int64_t tail;  /* bytes kept after the tensor; 0 where an unmapped page follows it */
    int64_t size;  /* of the allocation */
    int64_t start; /* where the tensor is in it */
    char *memory;
    char *mirror;            /* the host's copy; on a CPU, the memory itself */
    const kg_pattern *holds; /* NULL where the contents are not known */
} kg_buffer;

/* Lays a buffer out without allocating. One that kernels write has a margin after it, so that an
 * overrun is reported; any other ends at an unmapped page, so that reading past it is a crash. */
void kg_buffer_init(kg_buffer *buffer, kg_device *device, const kg_tensor *tensor, int64_t align,
                    bool written);

/* Gives it a margin after all, from its next placement. */
void kg_buffer_pad(kg_buffer *buffer);

/* The bytes that using it will take: on the host, and on the device. */
double kg_buffer_touched(const kg_buffer *buffer);
double kg_buffer_footprint(const kg_buffer *buffer);

kgen_status kg_buffer_allocate(kg_buffer *buffer);
void kg_buffer_free(kg_buffer *buffer);

/* Moves the tensor, which loses its contents if it was elsewhere. */
void kg_buffer_place(kg_buffer *buffer, kg_placement placement);

static inline void *kg_buffer_pointer(const kg_buffer *buffer) {
    return buffer->memory ? buffer->memory + buffer->start : NULL;
}

/* An element of the host's copy. */
static inline char *kg_buffer_element(const kg_buffer *buffer, int64_t offset) {
    return buffer->mirror + buffer->start + offset * buffer->element_size;
}

/* Writes the pattern, unless it is there already. */
kgen_status kg_buffer_fill(kg_buffer *buffer, const kg_pattern *pattern);

/* Sets elements, gaps and margins to one byte. */
kgen_status kg_buffer_poison(kg_buffer *buffer, unsigned char byte);

/* Brings the host's copy up to date. */
kgen_status kg_buffer_fetch(kg_buffer *buffer);

/* The rest read the host's copy. */
uint64_t kg_buffer_digest(const kg_buffer *buffer);

/* Compares the elements at lane 0 of `nest` with the pattern at `lane`, bit for bit. Returns the
 * offset of the first that differs, or -1. */
int64_t kg_buffer_mismatch(const kg_buffer *buffer, kg_nest nest, const kg_pattern *pattern,
                           int lane);

/* Fails, calling the buffer `name`, unless every gap and margin holds `byte`. It brings what it
 * needs from the device, and spoils the elements of a tensor with gaps. */
kgen_status kg_buffer_check_guards(kg_buffer *buffer, unsigned char byte, const char *name);

#endif
