/* Any text is refused, or gives a problem whose key is stable and which lowers with no overflow. */
#include "kernels/contraction.h"

#include <stdlib.h>
#include <string.h>

static void check_problem(const kg_problem *problem) {
    kg_problem again;
    char *key, *second_key;
    if (kg_problem_key(problem, &key) != KGEN_OK || kg_problem_parse(key, &again) != KGEN_OK ||
        kg_problem_key(&again, &second_key) != KGEN_OK || strcmp(key, second_key) != 0)
        abort();
    free(key);
    free(second_key);

    static kg_contraction contractions[KG_MAX_CONTRACTIONS];
    if (problem->op != KG_TRANSPOSE && kg_tensor_elements(&problem->tensors[KG_OUT]) > 0 &&
        kg_lower(problem, contractions) < 1)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    cJSON *json;
    kg_problem problem;
    if (kg_json_parse((const char *)data, size, &json) != KGEN_OK)
        return 0;
    if (kg_problem_from_json(json, &problem) == KGEN_OK)
        check_problem(&problem);
    cJSON_Delete(json);
    return 0;
}
