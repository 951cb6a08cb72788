/* bench-tuning: how good first answers and short tunings are, and how repeatable. Every kernel
 * comes from an empty database of its own, and a problem's kernels are re-timed together. */
#include "core/util.h"
#include "tuner/job.h"
#include "tuner/race.h"
#include "tuner/workload/workload.h"

#include <argp.h>
#include <errno.h>
#include <error.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *device;
    long threads, every, start, repeats;
    double brief, thorough;
    kg_workload workload;
    kg_target target;
} settings;

typedef struct {
    kg_build builds[KG_MAX_RUNNERS];
    long evaluations[KG_MAX_RUNNERS];
    double seconds[KG_MAX_RUNNERS];
    kg_race race;
} field;

static void must(kgen_status status) {
    if (status != KGEN_OK)
        error(1, 0, "%s", kg_error_message());
}

/* Adds a fresh tuning's winner, or with a budget of 0 a first answer. */
static void add_runner(const settings *s, const kg_problem *problem, double budget, field *f) {
    char folder[] = "/tmp/kgen-tuning.XXXXXX", path[64];
    if (!mkdtemp(folder))
        error(1, errno, "cannot make a folder");
    snprintf(path, sizeof path, "%s/db", folder);
    kg_db *db;
    kg_tuner *tuner;
    kg_winner *winner;
    int runner = f->race.runners++;
    kg_tune_options options = {.budget_seconds = budget, .seed = runner};
    must(kg_db_open(path, &db));
    must(kg_tuner_open(&s->target, db, &tuner));
    double start = kg_now();
    must((budget > 0 ? kg_tuner_tune : kg_tuner_answer)(tuner, problem, &options, &winner));
    f->seconds[runner] = kg_now() - start;
    f->evaluations[runner] = kg_tuner_count(tuner).evaluations;
    kg_build *build = &f->builds[runner];
    cJSON *plan = cJSON_Parse(winner->plan);
    must(kg_plan_from_json(plan, &build->plan));
    must(kg_db_get_code(db, &build->plan.code, &build->code));
    cJSON_Delete(plan);
    free(winner);
    kg_tuner_close(tuner);
    kg_db_close(db);
    unlink(path);
    rmdir(folder);
}

static void retime(const settings *s, const kg_problem *problem, field *f) {
    kg_tuner *tuner;
    kg_job job;
    kg_tune_options options = {0};
    must(kg_tuner_open(&s->target, NULL, &tuner));
    must(kg_job_begin(&job, tuner, problem, &options));
    kg_race *race = &f->race;
    for (; race->rounds < KG_MAX_ROUNDS && (race->rounds < 7 || kg_now() < job.started + 3);
         race->rounds++)
        for (int runner = 0; runner < race->runners; runner++) {
            kg_timing timing;
            must(kg_job_time(&job, &f->builds[runner], 5, 0, &timing));
            race->times[runner][race->rounds] = timing.time_us;
        }
    kg_job_end(&job);
    kg_tuner_close(tuner);
}

static void print_field(const char *key, field *f) {
    printf("{\"problem\":%s,\"runs\":[", key);
    for (int runner = 0; runner < f->race.runners; runner++) {
        printf("%s{\"seconds\":%.2f,\"evaluations\":%ld,\"time_us\":%.5g}", runner ? "," : "",
               f->seconds[runner], f->evaluations[runner], kg_race_time(&f->race, runner));
        kg_build_free(&f->builds[runner]);
    }
    printf("]");
}

/* Prints one problem's line, and gives its two figures. */
static void measure(const settings *s, const kg_workload_entry *entry, double figures[2]) {
    static field f;
    memset(&f, 0, sizeof f);
    double budgets[] = {0, s->brief, s->thorough};
    for (int i = 0; i < (s->repeats ? s->repeats : KG_COUNT(budgets)); i++)
        add_runner(s, &entry->problem, s->repeats ? s->thorough : budgets[i], &f);
    retime(s, &entry->problem, &f);
    print_field(entry->key, &f);
    if (s->repeats) {
        double fastest = INFINITY, slowest = 0;
        for (int runner = 0; runner < f.race.runners; runner++) {
            fastest = fmin(fastest, kg_race_time(&f.race, runner));
            slowest = fmax(slowest, kg_race_time(&f.race, runner));
        }
        figures[0] = figures[1] = slowest / fastest;
        printf(",\"slowest_over_fastest\":%.3f}\n", figures[0]);
    } else {
        for (int i = 0; i < 2; i++)
            figures[i] = kg_race_time(&f.race, 2) / kg_race_time(&f.race, i);
        printf(",\"first_answer\":%.3f,\"short_budget\":%.3f}\n", figures[0], figures[1]);
    }
    fflush(stdout);
}

static double read_number(struct argp_state *state, const char *text, double low, double high) {
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value >= low && value <= high))
        argp_error(state, "\"%s\" is not a number from %g to %g", text, low, high);
    return value;
}

static error_t read_option(int key, char *text, struct argp_state *state) {
    settings *s = state->input;
    switch (key) {
    case 'd':
        s->device = text;
        return 0;
    case 't':
        s->threads = (long)read_number(state, text, 1, KG_MAX_THREADS);
        return 0;
    case 'e':
        s->every = (long)read_number(state, text, 1, 1e6);
        return 0;
    case 'f':
        s->start = (long)read_number(state, text, 0, 1e6);
        return 0;
    case 'r':
        s->repeats = (long)read_number(state, text, 2, KG_MAX_RUNNERS);
        return 0;
    case 's':
    case 'l':
        *(key == 's' ? &s->brief : &s->thorough) = read_number(state, text, 0.01, 1e5);
        return 0;
    case ARGP_KEY_ARG:
        must(kg_workload_read_file(&s->workload, text));
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_usage(state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int main(int argc, char **argv) {
    kg_worker_enter(argc, argv);
    static const struct argp_option options[] = {
        {"device", 'd', "NAME", 0, "The device (cpu)", 0},
        {"threads", 't', "N", 0, "CPU threads (all)", 0},
        {"short", 's', "SECONDS", 0, "The short budget (3)", 0},
        {"long", 'l', "SECONDS", 0, "The long budget (60)", 0},
        {"repeat", 'r', "N", 0, "Instead, compare N tunings with the long budget", 0},
        {"from", 'f', "I", 0, "Start at problem I (0)", 0},
        {"every", 'e', "N", 0, "Take every Nth problem (1)", 0},
        {0}};
    static const struct argp parser = {
        options, read_option, "FILE..",
        .doc = "Prints the speed of each problem's first answer and of its short tuning, as shares "
               "of its long tuning's, and then their geometric means."};
    static settings s = {.device = "cpu", .every = 1, .brief = 3, .thorough = 60};
    argp_parse(&parser, argc, argv, 0, NULL, &s);
    must(kg_probe_device(s.device, (int)s.threads, &s.target));
    double logs[2] = {0}, figures[2];
    int count = 0;
    for (size_t i = s.start; i < s.workload.count; i += s.every) {
        if (kg_tensor_elements(&s.workload.entries[i].problem.tensors[KG_OUT]) == 0)
            continue;
        measure(&s, &s.workload.entries[i], figures);
        logs[0] += log(figures[0]);
        logs[1] += log(figures[1]);
        count++;
    }
    if (count > 0 && !s.repeats)
        printf("{\"problems\":%d,\"first_answer\":%.3f,\"short_budget\":%.3f}\n", count,
               exp(logs[0] / count), exp(logs[1] / count));
    kg_workload_free(&s.workload);
    return 0;
}
