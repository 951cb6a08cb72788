#include "bench/tuning/onednn.h"

#include "core/util.h"

#include <dnnl.h>
#include <math.h>

double onednn_creation_us(int64_t m, int64_t n, int64_t k) {
    static dnnl_engine_t engine;
    if (!engine && dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success)
        return NAN;
    const dnnl_dims_t shapes[] = {{m, k}, {k, n}, {m, n}};
    dnnl_memory_desc_t matrices[3] = {NULL};
    dnnl_primitive_desc_t description = NULL;
    dnnl_primitive_t matmul = NULL;
    double start = kg_now();
    for (int i = 0; i < KG_COUNT(shapes); i++)
        dnnl_memory_desc_create_with_tag(&matrices[i], 2, shapes[i], dnnl_f32, dnnl_ab);
    bool made = dnnl_matmul_primitive_desc_create(&description, engine, matrices[0], matrices[1],
                                                  NULL, matrices[2], NULL) == dnnl_success &&
                dnnl_primitive_create(&matmul, description) == dnnl_success;
    double elapsed = kg_now() - start;
    dnnl_primitive_destroy(matmul);
    dnnl_primitive_desc_destroy(description);
    for (int i = 0; i < KG_COUNT(shapes); i++)
        dnnl_memory_desc_destroy(matrices[i]);
    return made ? 1e6 * elapsed : NAN;
}
