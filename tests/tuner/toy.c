#include "tests/tuner/toy.h"

#include "core/util.h"
#include "kernels/solver.h"

toy_settings toy;

enum { FAULT, PACE, TWIN };

static const kg_parameter parameters[] = {
    {"fault", 0, TOY_FAULTS - 1, 0}, {"pace", 1, 4, 1}, {"twin", 0, 99, 0}};

static bool applies(const kg_task *task) {
    return task->problem.op == KG_GEMM && !(task->generic && toy.never_generic);
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    (void)task;
    for (int fault = 1; fault < TOY_FAULTS; fault++)
        if (toy.faults >> fault & 1)
            kg_propose(proposals, (int32_t[]){fault, 4, 0});
    for (int pace = 1; pace <= toy.paces; pace++)
        for (int twin = 0; twin <= toy.twins; twin++)
            kg_propose(proposals, (int32_t[]){SOUND, pace, twin});
}

static bool fits(const kg_task *task, const int32_t values[]) {
    (void)task;
    (void)values;
    return true;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    return 1e-4 * kg_problem_flops(&task->problem) * (values[FAULT] ? 1 : 1 + 0.01 * values[PACE]);
}

static const char kernel[] =
    "void toy(const struct arguments *args, int part, int parts) {\n"
    "    typedef long long kg_int;\n"
    "    float *out = args->operands[0], *a = args->operands[1], *b = args->operands[2];\n"
    "    for (volatile long i = 0; i < 1000000 >> 2 * PACE || FAULT == 3; i++) {}\n"
    "    if (FAULT == 2) __builtin_trap();\n"
    "    for (kg_int i = 0; i < M; i++)\n"
    "        for (kg_int j = 0; j < N; j++) {\n"
    "            float sum = FAULT == 1;\n"
    "            for (kg_int k = 0; k < (FAULT == 5 ? K / 4 * 4 : K); k++)\n"
    "                sum += a[i * ROW + k] * b[k * N + j];\n"
    "            out[i * N + j] = sum;\n"
    "        }\n"
    "}\n";

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    const kg_tensor *a = &task->problem.tensors[KG_A], *b = &task->problem.tensors[KG_B];
    kg_source_size(source, a->shape[0], "M");
    kg_source_size(source, b->shape[1], "N");
    kg_source_size(source, a->shape[1], "K");
    kg_source_size(source, a->strides[0], "ROW");
    kg_source_define(source, values[FAULT], "FAULT");
    kg_source_define(source, values[PACE], "PACE");
    kg_source_define(source, a->shape[0] == 1, "ONE_ROW");
    kg_source_define(source, kg_tensor_span(a) > INT32_MAX, "WIDE");
    kg_source_define(source, toy.knows_evenness && a->shape[1] % 2 == 0, "EVEN");
    kg_source_append(source, values[FAULT] == UNCOMPILABLE ? "no C at all" : kernel);
    kg_source_launch(source, "toy");
}

static const kg_solver solver = {"toy",    parameters, KG_COUNT(parameters), applies, propose, fits,
                                 estimate, generate};

/* The linker's --wrap sends the generator here for its list of solvers. */
const kg_solver *toy_solver_at(int position) __asm__("__wrap_kg_solver_at");

const kg_solver *toy_solver_at(int position) {
    return position == 0 ? &solver : position == 1 ? &kg_empty_solver : NULL;
}
