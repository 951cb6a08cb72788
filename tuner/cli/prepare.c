/* `kgen-tune prepare`: builds shape-generic kernels before anything asks for them. */
#include "tuner/cli/cli.h"

#include "core/util.h"

typedef struct {
    const kg_workload *workload;
    size_t position, failed;
} preparation;

static bool watch(const kg_progress *progress, void *context) {
    const preparation *state = context;
    const kg_workload *workload = state->workload;
    (void)progress;
    kg_progress_draw((double)state->position / (double)workload->count,
                     kg_describe_problem(&workload->entries[state->position].problem).text);
    return !kg_interrupted();
}

static kgen_status prepare_device(const kg_options *options, const kg_target *target, kg_db *db,
                                  preparation *state) {
    kg_tuner *tuner;
    KG_TRY(kg_tuner_open(target, db, &tuner));
    kg_tune_options tuning = {.watch = watch, .context = state};
    size_t ready = 0;
    double start = kg_now();
    for (size_t i = 0; i < state->workload->count && !kg_interrupted(); i++) {
        const kg_problem *problem = &state->workload->entries[i].problem;
        state->position = i;
        kgen_status status = kg_tuner_prepare(tuner, problem, &tuning);
        ready += status == KGEN_OK;
        /* A device need not have every common type. */
        bool excused = status == KGEN_UNSUPPORTED && options->argument_count == 0;
        if (status != KGEN_OK && !excused && !kg_interrupted()) {
            kg_warn_failed(problem);
            state->failed++;
        }
    }
    char model[KG_MODEL_SIZE];
    kg_target_model(target, model);
    kg_progress_clear();
    printf("%s: %zu families ready, after %ld compiles in %.1f s\n", model, ready,
           kg_tuner_count(tuner).compiles, kg_now() - start);
    kg_tuner_close(tuner);
    return kg_interrupted() ? kg_fail(KGEN_CANCELLED, "interrupted; run it again to resume")
                            : KGEN_OK;
}

static kgen_status prepare_all(const kg_options *options, kg_workload *workload) {
    kg_problem problem;
    for (int i = 0; options->argument_count == 0 && kg_common_family(i, &problem); i++)
        KG_TRY(kg_workload_add(workload, &problem, 1));
    kg_target targets[KG_MAX_DEVICES];
    int count;
    KG_TRY(kg_choose_devices(options, targets, &count));
    kg_db *db;
    KG_TRY(kg_db_open(options->db, &db));
    kg_catch_interrupts();
    preparation state = {.workload = workload};
    kgen_status status = kg_db_check_writable(db);
    for (int i = 0; i < count && status == KGEN_OK; i++)
        status = prepare_device(options, &targets[i], db, &state);
    kg_db_close(db);
    return status == KGEN_OK ? kg_conclude(workload, state.failed) : status;
}

kgen_status kg_prepare_command(const kg_options *options) {
    kg_workload workload;
    kgen_status status = kg_read_arguments(options, &workload);
    if (status == KGEN_OK)
        status = prepare_all(options, &workload);
    kg_workload_free(&workload);
    return status;
}
