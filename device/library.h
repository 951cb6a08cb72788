/* Finds a GPU vendor's libraries at run time. None is ever closed: they do not survive it. */
#ifndef KG_DEVICE_LIBRARY_H
#define KG_DEVICE_LIBRARY_H

#include "core/target.h"
#include "device/words.h"

#include <limits.h>

/* A library that is already in this process and whose file name starts with `stem`, such as
 * PyTorch's libamdhip64-1a2b3c4d.so for "libamdhip64". Of several, the one loaded last. */
void *kg_library_loaded(const char *stem);

/* Adds where to look, best first: LD_LIBRARY_PATH, the vendor's toolkit, and an empty word that
 * stands for the loader's own search. */
void kg_library_folders(kg_backend backend, kg_words *folders);

void *kg_library_open(const char *folder, const char *name);

/* The file that a library came from, with links resolved. */
bool kg_library_file(void *library, char path[PATH_MAX]);

/* Where a table of function pointers keeps a symbol. */
typedef struct {
    const char *name;
    size_t offset;
} kg_symbol;

/* Fills `table` from a list that ends with a NULL name. */
kgen_status kg_library_bind(void *library, const kg_symbol symbols[], void *table);

#endif
