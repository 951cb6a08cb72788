/* Source to code object, with no device needed. A vendor compiler may crash: call it in a worker.
 */
#ifndef KG_DEVICE_COMPILE_H
#define KG_DEVICE_COMPILE_H

#include "core/hash.h"
#include "core/target.h"

enum { KG_COMPILER_NAME_SIZE = 96 };

/* What the compiler says of a GPU code object: the greatest over its entry points. */
typedef struct {
    int64_t registers;     /* vector registers per lane, accumulators included */
    int64_t spill_bytes;   /* spills and other scratch memory per lane */
    int64_t static_shared; /* bytes, beside the launch's dynamic shared memory */
} kg_resources;

/* The name and version of the compiler that kg_compile would use for the target. */
kgen_status kg_compiler_name(const kg_target *target, char name[KG_COMPILER_NAME_SIZE]);

/* The same input gives the same bytes. `options` is the generator's; `resources` may be NULL. */
kgen_status kg_compile(const kg_target *target, const char *source, const char *options,
                       kg_bytes *code, kg_resources *resources);

#endif
