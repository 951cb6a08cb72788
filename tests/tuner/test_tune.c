/* Tuning, and the worker processes that it runs on. */
#include "tests/tuner/fixture.h"
#include "tuner/history.h"
#include "tuner/worker/turn.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    int timed, failed;
    char causes[2000];
} record;

static kgen_status note_trial(const kg_trial *trial, void *context) {
    record *r = context;
    r->timed += trial->time_us > 0;
    r->failed += trial->failure != NULL;
    size_t used = strlen(r->causes);
    snprintf(r->causes + used, sizeof r->causes - used, "%s", trial->failure ? trial->failure : "");
    return KGEN_OK;
}

static record all_trials(void) {
    record r = {0};
    assert_ok(kg_db_each_recent_trial(f.db, NULL, 1000, note_trial, &r));
    return r;
}

static long evaluations(void) {
    return kg_tuner_count(f.tuner).evaluations;
}

static void the_fastest_wins_and_is_remembered(void **state) {
    (void)state;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_true(f.winner->tuned && f.winner->time_us > 0 && f.winner->first_us > 0);
    assert_int_equal(parameter("pace"), 3);
    assert_winner_is_right(gemm(5, 6, 7));
    assert_int_equal(all_trials().timed, 3);
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(evaluations(), 3);
    f.options.cold = true;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_true(f.winner->key.cold);
    assert_int_equal(evaluations(), 6);
}

static void each_fault_costs_one_candidate_once(void **state) {
    (void)state;
    toy.faults = 1 << WRONG | 1 << CRASHES | 1 << HANGS | 1 << UNCOMPILABLE;
    store_import(gemm(5, 6, 7), SOUND, 1, "an older one"); /* goes first, and sets the limits */
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(parameter("fault"), SOUND);
    assert_int_equal(parameter("pace"), 3);
    record r = all_trials();
    assert_int_equal(r.failed, 4);
    static const char *const causes[] = {"out[", "died", "was stopped", "failed with status"};
    for (int i = 0; i < KG_COUNT(causes); i++)
        assert_non_null(strstr(r.causes, causes[i]));
    f.options.again = true;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(all_trials().failed, 4);
}

static void when_nothing_works_the_cause_is_named(void **state) {
    (void)state;
    toy = (toy_settings){.faults = 1 << WRONG};
    assert_fails(ask(kg_tuner_tune, gemm(5, 6, 7)), KGEN_WRONG_RESULT, "out[");
}

static void a_tiny_budget_still_gives_a_winner(void **state) {
    (void)state;
    f.options.budget_seconds = 1e-6;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(evaluations(), 1);
    assert_winner_is_right(gemm(5, 6, 7));
}

static void an_incumbent_outlasts_its_twins(void **state) {
    (void)state;
    toy = (toy_settings){.paces = 1, .twins = 3};
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    int twin = parameter("twin");
    f.options.again = true;
    f.options.seed = 5;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(parameter("twin"), twin);
}

static bool kill_first_compile(const kg_progress *progress, void *killed) {
    (void)progress;
    if (!*(bool *)killed && f.tuner->workers[1].pid)
        *(bool *)killed = kill(f.tuner->workers[1].pid, SIGKILL) == 0;
    return true;
}

static void an_incumbent_outlasts_a_killed_compiler(void **state) {
    (void)state;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    kg_tuner_rest(f.tuner);
    bool killed = false;
    f.options.again = true;
    f.options.watch = kill_first_compile;
    f.options.context = &killed;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_true(killed);
    assert_int_equal(parameter("pace"), 3);
}

static void a_similar_problems_winner_is_a_lead(void **state) {
    (void)state;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    for (int far = 0; far < 2; far++) {
        kg_problem problem = far ? gemm(500, 600, 700) : gemm(6, 6, 7);
        kg_task task;
        kg_space space;
        kg_job job;
        kg_search *search;
        kg_leads leads;
        kg_task_init(&task, &problem, &f.target, false);
        assert_ok(kg_space_build(&task, &space));
        assert_ok(kg_job_begin(&job, f.tuner, &problem, &f.options));
        assert_ok(kg_history_start_search(&job, &task, &space, &search, &leads));
        assert_int_equal(leads.count, 2 - far);
        assert_int_equal(leads.places[leads.count - 1], far ? 0 : 2);
        kg_search_free(search);
        kg_job_end(&job);
        kg_space_free(&space);
    }
}

static bool cancel_after_one(const kg_progress *progress, void *context) {
    (void)context;
    return progress->evaluations == 0;
}

static void a_cancelled_tuning_keeps_its_trials(void **state) {
    (void)state;
    f.options.watch = cancel_after_one;
    assert_fails(ask(kg_tuner_tune, gemm(5, 6, 7)), KGEN_CANCELLED, "cancelled");
    assert_int_equal(all_trials().timed, 1);
    f.options.watch = NULL;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
}

static bool note_priority(const kg_progress *progress, void *lowest) {
    if (progress->evaluations > 0 && f.tuner->workers[0].pid)
        *(int *)lowest = getpriority(PRIO_PROCESS, f.tuner->workers[0].pid);
    return true;
}

static void background_tuning_is_modest(void **state) {
    (void)state;
    int priority = 0;
    f.options.background = true;
    f.options.background_memory = 10000;
    f.options.watch = note_priority;
    f.options.context = &priority;
    assert_fails(ask(kg_tuner_tune, gemm(50, 60, 70)), KGEN_LIMIT, "cap");
    f.options.cold = true;
    assert_fails(ask(kg_tuner_tune, gemm(5, 6, 7)), KGEN_LIMIT, "cap");
    f.options.cold = false;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(priority, 19);
    for (int i = 0; i < KG_MAX_WORKERS; i++)
        assert_int_equal(f.tuner->workers[i].pid, 0);
}

static void a_timing_excludes_timings_and_compiles(void **state) {
    (void)state;
    for (int first = 0; first < 2; first++)
        for (int second = 0; second < 2; second++) {
            kg_turn held = kg_turn_take("cpu", first, 0), asked = kg_turn_take("cpu", second, 0);
            kg_turn elsewhere = kg_turn_take("hip:0", true, 0);
            assert_false(held.missed || elsewhere.missed);
            assert_int_equal(asked.missed, first || second);
            kg_turn_end(held);
            kg_turn_end(asked);
            kg_turn_end(elsewhere);
        }
}

static void a_device_held_for_good_makes_results_provisional(void **state) {
    (void)state;
    kg_turn held = kg_turn_take("cpu", true, 0);
    assert_ok(ask(kg_tuner_answer, gemm(5, 6, 7)));
    f.options.budget_seconds = 1e-6;
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_true(f.winner->provisional);
    kg_turn_end(held);
}

static void *answer_one(void *status) {
    *(kgen_status *)status = ask(kg_tuner_answer, gemm(5, 6, 7));
    return NULL;
}

static void workers_outlive_their_thread_and_are_replaced(void **state) {
    (void)state;
    pthread_t thread;
    kgen_status status;
    assert_int_equal(pthread_create(&thread, NULL, answer_one, &status), 0);
    pthread_join(thread, NULL);
    assert_ok(status);
    pid_t worker = f.tuner->workers[0].pid;
    assert_ok(ask(kg_tuner_answer, gemm(1, 6, 7)));
    assert_int_equal(f.tuner->workers[0].pid, worker);
    kill(worker, SIGKILL);
    kill(f.tuner->workers[1].pid, SIGKILL);
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
}

/* The stand-in compiler holds a pipe open, so the pipe ends when the last of its processes does. */
static void no_compiler_outlives_a_killed_parent(void **state) {
    (void)state;
    char pipe_path[PATH_MAX], compiler[PATH_MAX], byte;
    scratch_path("alive", pipe_path);
    scratch_path("stuck-cc", compiler);
    assert_int_equal(mkfifo(pipe_path, 0600), 0);
    FILE *script = fopen(compiler, "w");
    assert_non_null(script);
    fprintf(script, "#!/bin/sh\nexec >'%s'\nprintf x\nsleep 900 &\nwait\n", pipe_path);
    fchmod(fileno(script), 0700);
    fclose(script);
    setenv("KGEN_CC", compiler, 1);
    pid_t parent = fork();
    if (parent == 0)
        _exit(kg_compile_isolated(&f.target, &(kg_kernel){.source = ""}, &(kg_bytes){0}, NULL));
    int alive = open(pipe_path, O_RDONLY);
    assert_int_equal(read(alive, &byte, 1), 1);
    kill(parent, SIGKILL);
    waitpid(parent, NULL, 0);
    assert_int_equal(poll(&(struct pollfd){alive, POLLIN, 0}, 1, 300000), 1);
    assert_int_equal(read(alive, &byte, 1), 0);
    close(alive);
}

static void workers_start_after_the_program_is_deleted(void **state) {
    (void)state;
    char copy[PATH_MAX], own[32];
    scratch_path("copy", copy);
    snprintf(own, sizeof own, "/proc/%d/exe", getpid());
    pid_t child = fork();
    if (child == 0) {
        execlp("sh", "sh", "-c", "cp \"$0\" \"$1\" && exec \"$1\" vanish", own, copy, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv) {
    kg_worker_enter(argc, argv);
    if (argc == 2 && strcmp(argv[1], "vanish") == 0)
        return unlink(argv[0]) != 0 || kg_probe_device("cpu", 1, &f.target) != KGEN_OK;
    const struct CMUnitTest tests[] = {
        tuner_test(the_fastest_wins_and_is_remembered),
        tuner_test(each_fault_costs_one_candidate_once),
        tuner_test(when_nothing_works_the_cause_is_named),
        tuner_test(a_tiny_budget_still_gives_a_winner),
        tuner_test(an_incumbent_outlasts_its_twins),
        tuner_test(an_incumbent_outlasts_a_killed_compiler),
        tuner_test(a_similar_problems_winner_is_a_lead),
        tuner_test(a_cancelled_tuning_keeps_its_trials),
        tuner_test(background_tuning_is_modest),
        tuner_test(a_timing_excludes_timings_and_compiles),
        tuner_test(a_device_held_for_good_makes_results_provisional),
        tuner_test(workers_outlive_their_thread_and_are_replaced),
        tuner_test(no_compiler_outlives_a_killed_parent),
        tuner_test(workers_start_after_the_program_is_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
