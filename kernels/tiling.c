#include "kernels/solver.h"

#include <string.h>

bool kg_values_in_range(const kg_solver *solver, const int32_t values[]) {
    for (int i = 0; i < solver->parameter_count; i++)
        if (values[i] < solver->parameters[i].low || values[i] > solver->parameters[i].high)
            return false;
    return true;
}

bool kg_tiling_fits(const kg_task *task, const kg_tiling *tiling) {
    const kg_solver *solver = tiling->solver;
    return kg_solver_applies(solver, task) && kg_values_in_range(solver, tiling->values) &&
           solver->fits(task, tiling->values);
}

double kg_tiling_estimate(const kg_task *task, const kg_tiling *tiling) {
    return tiling->solver->estimate(task, tiling->values);
}

int kg_tiling_parameter_count(const kg_tiling *tiling) {
    return tiling->solver->parameter_count;
}

cJSON *kg_tiling_to_json(const kg_tiling *tiling) {
    const kg_solver *solver = tiling->solver;
    cJSON *json = cJSON_CreateObject();
    bool complete = kg_json_add_string(json, "kernel", solver->name);
    for (int i = 0; complete && i < solver->parameter_count; i++)
        complete = kg_json_add_integer(json, solver->parameters[i].name, tiling->values[i]);
    return kg_json_keep_if(json, complete);
}

static const kg_solver *solver_named(const char *name) {
    const kg_solver *solver;
    for (int position = 0; (solver = kg_solver_at(position)); position++)
        if (strcmp(solver->name, name) == 0)
            break;
    return solver;
}

kgen_status kg_tiling_from_json(const cJSON *json, kg_tiling *tiling) {
    const char *name = "";
    KG_TRY(kg_json_require(json, (const char *[]){"kernel", NULL}));
    KG_TRY(kg_json_string(json, "kernel", &name));
    *tiling = (kg_tiling){.solver = solver_named(name)};
    if (!tiling->solver)
        return kg_fail(KGEN_UNSUPPORTED, "there is no \"kernel\" called \"%.64s\"", name);
    for (int i = 0; i < tiling->solver->parameter_count; i++) {
        const kg_parameter *parameter = &tiling->solver->parameters[i];
        int64_t value = parameter->fallback;
        KG_TRY(kg_json_integer(json, parameter->name, parameter->low, parameter->high, &value));
        tiling->values[i] = (int32_t)value;
    }
    return KGEN_OK;
}
