/* kgen-bench: tunes each problem, then times the winner beside the peers. */
#include "bench/bench.h"

#include "core/util.h"
#include "device/gpu.h"
#include "tuner/tuner.h"
#include "tuner/workload/workload.h"

#include <argp.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICE = 256,
    THREADS,
    BUDGET,
    LIMIT,
    DB,
    CLASS,
    BATCH,
    TUNE_ONLY,
    NO_TUNE,
    AGAIN,
    JSON,
    LOG
};

static const struct argp_option option_table[] = {
    {"device", DEVICE, "NAME", 0, "cpu, hip:N or cuda:N (default: the first GPU, else cpu)", 0},
    {"threads", THREADS, "N", 0, "CPU threads, for kgen and its peers (default: every CPU)", 0},
    {"budget", BUDGET, "SECONDS", 0, "Tuning time for each problem (default: 10)", 0},
    {"limit", LIMIT, "SECONDS", 0, "Shorten the budgets so that the whole run takes about this", 0},
    {"db", DB, "PATH", 0, "Where winners are kept, so that a second run only times", 0},
    {"class", CLASS, "NAMES", 0, "Only problems with one of these names, separated by commas", 0},
    {"batch", BATCH, "N", 0, "Reduce any larger batch to N", 0},
    {"tune-only", TUNE_ONLY, NULL, 0, "Tune, and leave the timing to another run", 0},
    {"no-tune", NO_TUNE, NULL, 0, "Time what is stored, or else the first answer", 0},
    {"again", AGAIN, NULL, 0, "Search even where a tuned winner is stored", 0},
    {"json", JSON, NULL, 0, "Print JSON lines in place of the table", 0},
    {"log", LOG, "FILE", 0, "Append the JSON lines to FILE as well", 0},
    {0},
};

typedef struct {
    const char *device_name, *db_path, *classes;
    double budget, limit;
    int64_t threads, batch;
    bool tune_only, no_tune, again, json;
    FILE *log;
    kg_workload read, chosen;
    size_t failed;

    kg_device *device;
    kg_db *db;
    kg_tuner *tuner;
    kg_field field;
    kg_outcome *outcomes;
    size_t timed;
    int width;
    double start, timing_seconds;
} bench;

static double positive(struct argp_state *state, const char *text, bool whole) {
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && value < INT32_MAX) || (whole && value != floor(value)))
        argp_error(state, "\"%s\" is not a positive %s", text, whole ? "integer" : "number");
    return value;
}

static error_t parse_option(int key, char *value, struct argp_state *state) {
    bench *all = state->input;
    switch (key) {
    case DEVICE:
        all->device_name = value;
        return 0;
    case THREADS:
        all->threads = (int64_t)positive(state, value, true);
        return 0;
    case BUDGET:
        all->budget = positive(state, value, false);
        return 0;
    case LIMIT:
        all->limit = positive(state, value, false);
        return 0;
    case DB:
        all->db_path = value;
        return 0;
    case CLASS:
        all->classes = value;
        return 0;
    case BATCH:
        all->batch = (int64_t)positive(state, value, true);
        return 0;
    case TUNE_ONLY:
        all->tune_only = true;
        return 0;
    case NO_TUNE:
        all->no_tune = true;
        return 0;
    case AGAIN:
        all->again = true;
        return 0;
    case JSON:
        all->json = true;
        return 0;
    case LOG:
        all->log = fopen(value, "ae");
        if (!all->log)
            argp_failure(state, EXIT_FAILURE, errno, "cannot write %s", value);
        return 0;
    case ARGP_KEY_ARG:
        if (kg_workload_read_file(&all->read, value) != KGEN_OK)
            argp_failure(state, EXIT_FAILURE, 0, "%s", kg_error_message());
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "expected FILE..");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* "resnet:conv1" is in the class "resnet"; a problem with no name goes by its operation. */
static kg_phrase class_of(const kg_problem *problem) {
    const char *name = *problem->name ? problem->name : kg_op_names[problem->op];
    return kg_phrase_of("%.*s", (int)strcspn(name, ":"), name);
}

static kgen_status reduce_batch(kg_problem *problem, int64_t most) {
    kg_problem smaller = *problem;
    int filter =
        problem->op == KG_CONV ? (int)kg_conv_operands_of(problem->conv.direction).filter : -1;
    for (int i = 0; problem->op != KG_TRANSPOSE && i < KG_OPERANDS; i++)
        if (i != filter && smaller.tensors[i].rank > 2)
            smaller.tensors[i].shape[0] = kg_min(smaller.tensors[i].shape[0], most);
    /* Through JSON, to be canonical again. */
    cJSON *json = kg_problem_to_json(&smaller);
    kgen_status status = kg_json_add_string(json, "name", smaller.name)
                             ? kg_problem_from_json(json, problem)
                             : kg_fail_memory();
    cJSON_Delete(json);
    return status;
}

static kgen_status choose_problems(bench *all) {
    for (size_t i = 0; i < all->read.count; i++) {
        kg_problem problem = all->read.entries[i].problem;
        if (all->classes && !strstr(kg_phrase_of(",%s,", all->classes).text,
                                    kg_phrase_of(",%s,", class_of(&problem).text).text))
            continue;
        if (all->batch)
            KG_TRY(reduce_batch(&problem, all->batch));
        KG_TRY(kg_workload_add(&all->chosen, &problem, 1));
        all->width = (int)kg_max(all->width, (int64_t)strlen(kg_describe_problem(&problem).text));
    }
    return all->chosen.count ? KGEN_OK : kg_fail(KGEN_INVALID, "no problem to run");
}

static kgen_status find_winner(const bench *all, size_t position, kg_winner **winner) {
    const kg_problem *problem = &all->chosen.entries[position].problem;
    kg_tune_options options = {.budget_seconds = all->budget, .again = all->again};
    if (all->limit > 0) {
        double each = (all->start + all->limit - kg_now()) / (double)(all->chosen.count - position);
        double timing = all->timed ? all->timing_seconds / (double)all->timed : each / 3;
        options.budget_seconds = fmin(all->budget, fmax(each - timing, 1));
    }
    kgen_status status = KGEN_LIMIT;
    if (!all->no_tune)
        status = kg_tuner_tune(all->tuner, problem, &options, winner);
    if (status == KGEN_LIMIT && !all->no_tune)
        fprintf(stderr, "kgen-bench: %s: not tuned: %s\n", kg_describe_problem(problem).text,
                kg_error_message());
    return status == KGEN_LIMIT ? kg_tuner_answer(all->tuner, problem, &options, winner) : status;
}

static kgen_status time_winner(bench *all, const kg_problem *problem, const kg_winner *winner) {
    /* The workers' memory and threads must not be in the way. */
    kg_tuner_rest(all->tuner);
    double start = kg_now();
    kg_outcome *outcome = &all->outcomes[all->timed];
    *outcome = (kg_outcome){.problem = *problem, .class_name = class_of(problem)};
    KG_TRY(kg_contest(all->device, all->db, winner, &all->field, outcome));
    all->timed++;
    all->timing_seconds += kg_now() - start;

    char *line;
    KG_TRY(kg_json_finish(kg_outcome_to_json(&all->field, outcome, winner), &line));
    if (all->log)
        fprintf(all->log, "%s\n", line);
    if (all->json)
        puts(line);
    else
        kg_print_outcome(&all->field, outcome, all->width,
                         kg_device_target(all->device)->simulated);
    free(line);
    return fflush(NULL) == 0 ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot write the results");
}

static kgen_status run_problem(bench *all, size_t position) {
    const kg_problem *problem = &all->chosen.entries[position].problem;
    kg_winner *winner;
    KG_TRY(find_winner(all, position, &winner));
    kgen_status status = KGEN_OK;
    if (all->tune_only)
        fprintf(stderr, "%-*s  %s\n", all->width, kg_describe_problem(problem).text,
                kg_describe_config(winner->config).text);
    else
        status = time_winner(all, problem, winner);
    free(winner);
    return status;
}

static kgen_status run_all(bench *all) {
    KG_TRY(choose_problems(all));
    all->outcomes = calloc(all->chosen.count, sizeof *all->outcomes);
    if (!all->outcomes)
        return kg_fail_memory();
    /* Looking for GPUs in this process would load their runtime, and with it a C++ library that may
     * be too old for the CPU's peers. */
    kg_target found;
    char name[KG_DEVICE_NAME_SIZE];
    KG_TRY(kg_probe_device(all->device_name, (int)all->threads, &found));
    kg_device_stable_name(&found, name);
    KG_TRY(kg_device_open(name, (int)all->threads, &all->device));
    const kg_target *target = kg_device_target(all->device);
    KG_TRY(kg_db_open(all->db_path, &all->db));
    KG_TRY(kg_tuner_open(target, all->db, &all->tuner));
    /* A vendor's libraries use whichever GPU is current, so this one stays so. */
    kg_current before;
    if (target->backend != KG_CPU)
        KG_TRY(kg_gpu_enter((kg_gpu *)all->device, &before));

    char model[KG_MODEL_SIZE];
    kg_target_model(target, model);
    bool table = !all->json && !all->tune_only;
    if (!all->tune_only)
        kg_field_load(all->device, &all->field);
    if (table)
        kg_print_heading(&all->field, model, all->width);
    for (size_t i = 0; i < all->chosen.count; i++) {
        if (run_problem(all, i) != KGEN_OK) {
            fprintf(stderr, "kgen-bench: %s: %s\n",
                    kg_describe_problem(&all->chosen.entries[i].problem).text, kg_error_message());
            all->failed++;
        }
    }
    if (table && !target->simulated)
        kg_print_summary(&all->field, all->outcomes, all->timed);
    return KGEN_OK;
}

int main(int argc, char **argv) {
    kg_worker_enter(argc, argv);
    bench all = {.budget = KG_DEFAULT_BUDGET_SECONDS, .start = kg_now()};
    struct argp parser = {
        option_table, parse_option, "FILE..", "Tune each problem, then time kgen beside its peers.",
        NULL,         NULL,         NULL};
    argp_parse(&parser, argc, argv, 0, NULL, &all);
    kgen_status status = run_all(&all);
    if (status != KGEN_OK)
        fprintf(stderr, "kgen-bench: %s\n", kg_error_message());
    bool clean = status == KGEN_OK && all.failed == 0 && all.read.refused == 0;

    if (all.log)
        fclose(all.log);
    kg_tuner_close(all.tuner);
    kg_db_close(all.db);
    kg_device_close(all.device);
    free(all.outcomes);
    kg_workload_free(&all.chosen);
    kg_workload_free(&all.read);
    return clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
