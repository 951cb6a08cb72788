/* Runs the cases in child processes. A bad kernel can take a GPU's context with it, or hang, so a
 * child ends at its first failure and a fresh one goes on from the next case. */
#include "bench/check/check.h"

#include "core/util.h"
#include "tuner/cli/describe.h"

#include <argp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_JOBS = 64, EXIT_REPORTED = 3 };
enum { DEVICE = 256, SWEEP, FIRST, SEED, SECONDS, PATIENCE, JOBS };

static const struct argp_option option_table[] = {
    {"device", DEVICE, "NAME", 0, "cpu, hip:N or cuda:N (default: the first GPU, else cpu)", 0},
    {"sweep", SWEEP, "N", 0, "Check N random tilings, in place of the daemon's answers", 0},
    {"first", FIRST, "CASE", 0, "Start from this case (default: 0)", 0},
    {"seed", SEED, "N", 0, "The sweep's seed (default: 0)", 0},
    {"seconds", SECONDS, "N", 0, "Start no case after this long", 0},
    {"patience", PATIENCE, "SECONDS", 0, "A case that takes longer has hung (default: 120)", 0},
    {"jobs", JOBS, "N", 0, "Cases at once (default: 1)", 0},
    {0},
};

typedef struct {
    int64_t number; /* -1 between cases */
    kg_case about;
    pid_t child;
} job;

/* Shared with the children. */
typedef struct {
    atomic_llong next, passed, failed, unsupported;
    job jobs[MAX_JOBS];
} board;

typedef struct {
    kg_workload workload;
    kg_checker checker;
    int64_t sweep, first, seconds, patience, jobs;
    double start;
    board *board;
} run;

static error_t parse_option(int key, char *value, struct argp_state *state) {
    run *all = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "expected FILE..");
    if (key == ARGP_KEY_ARG && kg_workload_read_file(&all->workload, value) != KGEN_OK)
        argp_failure(state, EXIT_FAILURE, 0, "%s", kg_error_message());
    if (key == DEVICE)
        all->checker.device_name = value;
    if (key < SWEEP || key > JOBS)
        return key == ARGP_KEY_ARG || key == DEVICE ? 0 : ARGP_ERR_UNKNOWN;
    char *end;
    int64_t number = strtoll(value, &end, 10);
    if (*end || end == value || number < 0 || number > INT32_MAX)
        argp_error(state, "\"%s\" is not a whole number", value);
    int64_t *places[] = {&all->sweep,   &all->first,    (int64_t *)&all->checker.seed,
                         &all->seconds, &all->patience, &all->jobs};
    *places[key - SWEEP] = number;
    return 0;
}

/* One line of JSON for every case, and one for people about a failure. */
static void record(const run *all, const job *self, kgen_status status) {
    const kg_problem *problem = kg_case_problem(&all->workload, self->number);
    bool failed = status != KGEN_OK && !(status == KGEN_UNSUPPORTED && all->sweep);
    ++*(failed ? &all->board->failed : status ? &all->board->unsupported : &all->board->passed);
    kg_phrase why = kg_phrase_of("%s", kg_error_message());
    if (failed)
        fprintf(stderr, "FAILED case %lld, %s%s: %s\n    %s\n", (long long)self->number,
                kg_describe_problem(problem).text, self->about.generic ? " (generic)" : "",
                why.text, self->about.config);
    cJSON *json = cJSON_CreateObject();
    kg_print_json(kg_json_keep_if(
        json, kg_json_add_integer(json, "case", self->number) &&
                  kg_json_add_string(json, "result",
                                     failed   ? "failed"
                                     : status ? "unsupported"
                                              : "right") &&
                  kg_json_add(json, "problem", kg_problem_to_json(problem)) &&
                  (!*self->about.config ||
                   (kg_json_add(json, "config", cJSON_Parse(self->about.config)) &&
                    cJSON_AddBoolToObject(json, "generic", self->about.generic))) &&
                  (status == KGEN_OK || kg_json_add_string(json, "error", why.text))));
}

static int64_t end_of(const run *all) {
    return all->sweep ? all->first + all->sweep : (int64_t)all->workload.count;
}

static int work(run *all, job *self) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (kg_device_open(all->checker.device_name, 0, &all->checker.device) != KGEN_OK) {
        fprintf(stderr, "kgen-check: %s\n", kg_error_message());
        return EXIT_FAILURE;
    }
    while (all->seconds == 0 || kg_now() < all->start + (double)all->seconds) {
        int64_t number = all->board->next++;
        if (number >= end_of(all))
            break;
        self->about = (kg_case){0};
        self->number = number;
        alarm((unsigned)all->patience);
        kgen_status status =
            (all->sweep ? kg_check_tiling : kg_check_served)(&all->checker, number, &self->about);
        alarm(0);
        record(all, self, status);
        self->number = -1;
        if (status != KGEN_OK && status != KGEN_UNSUPPORTED)
            return EXIT_REPORTED;
    }
    return EXIT_SUCCESS;
}

static bool start_child(run *all, job *self) {
    self->number = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(work(all, self));
    self->child = child;
    return child > 0;
}

/* False where a child could not start or could not open the device. */
static bool supervise(run *all) {
    bool able = true;
    for (int i = 0; i < kg_min(kg_max(all->jobs, 1), MAX_JOBS); i++)
        able = start_child(all, &all->board->jobs[i]) && able;
    int how;
    for (pid_t child; (child = wait(&how)) > 0;) {
        job *self = all->board->jobs;
        while (self < all->board->jobs + MAX_JOBS - 1 && self->child != child)
            self++;
        bool in_case = self->number >= 0;
        if (in_case && WIFSIGNALED(how) && WTERMSIG(how) == SIGALRM)
            record(all, self, kg_fail(KGEN_TIMEOUT, "it hung"));
        else if (in_case)
            record(all, self,
                   kg_fail(KGEN_CRASHED, "the process ended: %s",
                           WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "it exited"));
        if (in_case || (WIFEXITED(how) && WEXITSTATUS(how) == EXIT_REPORTED))
            able = start_child(all, self) && able;
        else
            able = able && how == 0;
    }
    return able;
}

int main(int argc, char **argv) {
    run all = {.checker = {.workload = &all.workload}, .patience = 120, .start = kg_now()};
    struct argp parser = {
        option_table, parse_option,
        "FILE..",     "Verify what the daemon serves for each problem, or a sweep of tilings.",
        NULL,         NULL,
        NULL};
    argp_parse(&parser, argc, argv, 0, NULL, &all);
    all.board =
        mmap(NULL, sizeof(board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all.board == MAP_FAILED || all.workload.refused > 0)
        return EXIT_FAILURE;
    all.board->next = all.first;
    bool able = supervise(&all);

    long long passed = all.board->passed, failed = all.board->failed;
    long long unsupported = all.board->unsupported;
    long long left = all.sweep ? 0 : end_of(&all) - all.first - passed - failed;
    fprintf(stderr, "%lld right, %lld failed, %lld with no kernel here, %lld not reached\n", passed,
            failed, unsupported, left);
    kg_workload_free(&all.workload);
    return able && passed > 0 && failed == 0 && left == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
