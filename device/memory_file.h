/* Files that live in memory and have no name, so that no crash can leave one behind. */
#ifndef KG_DEVICE_MEMORY_FILE_H
#define KG_DEVICE_MEMORY_FILE_H

#include "core/error.h"
#include "core/hash.h"

/* A close-on-exec descriptor for a file that starts with `size` bytes of `data`. */
kgen_status kg_memory_file_create(const void *data, size_t size, int *file);

/* The whole file, followed by a NUL that `size` does not count. */
kgen_status kg_memory_file_read(int file, kg_bytes *bytes);

#endif
