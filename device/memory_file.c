#include "device/memory_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

kgen_status kg_memory_file_create(const void *data, size_t size, int *file) {
    *file = memfd_create("kgen", MFD_CLOEXEC);
    if (*file < 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot make a file in memory");
    if (size == 0 || pwrite(*file, data, size, 0) == (ssize_t)size)
        return KGEN_OK;
    kgen_status status = kg_fail_errno(KGEN_NO_MEMORY, "cannot fill a file in memory");
    close(*file);
    *file = -1;
    return status;
}

kgen_status kg_memory_file_read(int file, kg_bytes *bytes) {
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot read a file in memory");
    size_t size = (size_t)facts.st_size;
    char *data = malloc(size + 1);
    if (!data)
        return kg_fail_memory();
    if (pread(file, data, size, 0) != (ssize_t)size) {
        free(data);
        return kg_fail_errno(KGEN_SYSTEM, "cannot read a file in memory");
    }
    data[size] = '\0';
    *bytes = (kg_bytes){data, size};
    return KGEN_OK;
}
