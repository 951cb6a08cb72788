/* Which problems are tuned, when, and who hears of it. A stuck compiler holds a job where it is. */
#include "tests/daemon/talk.h"
#include "tests/db/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void identical_requests_share_one_tuning(void **state) {
    (void)state;
    enum { CLIENTS = 64 };
    private_daemon daemon;
    prepare_warm(&daemon);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    FILE *lines[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        lines[i] = dial(&daemon);
        say(lines[i], REQUEST("get", GET_TUNED), 1, 33);
    }
    char *first = strdup(expect(lines[0], "'tuned':true"));
    for (int i = 1; i < CLIENTS; i++)
        assert_string_equal(hear(lines[i]), first);
    for (int i = 0; i < CLIENTS; i++)
        fclose(lines[i]);
    free(first);
    assert_int_equal(daemon_count(&daemon, "counters", "tunings"), 1);
    daemon_stop(&daemon);

    daemon_start(&daemon, NULL);
    cJSON *result = daemon_ask(&daemon, "get", GET_TUNED, 33);
    assert_runs_right(&daemon, result, 33);
    assert_true(is_tuned(result));
    assert_int_equal(daemon_count(&daemon, "counters", "hits"), 1);
    daemon_stop(&daemon);
}

static void a_first_answer_is_tuned_behind_and_announced(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    FILE *line = dial(&daemon);
    say(line, REQUEST("get", "{" ON_CPU ",'notify':true,'problem':" GEMM "}"), 1, 34);
    char key[48];
    snprintf(key, sizeof key, "%.40s", strstr(expect(line, "'tuned':false"), "\"key\""));
    assert_non_null(strstr(expect(line, "'method':'improved'"), key));
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET, 34)));
    fclose(line);
    daemon_stop(&daemon);
}

/* Waits until the job of GEMM is in that state, and returns its number. */
static int await_job(const private_daemon *daemon, int m, const char *state) {
    for (double deadline = kg_now() + PATIENCE_SECONDS; kg_now() < deadline; usleep(5000)) {
        cJSON *jobs = daemon_ask(daemon, "jobs", "{}");
        const cJSON *job = job_of(jobs, m);
        bool found =
            job && strcmp(cJSON_GetStringValue(cJSON_GetObjectItem(job, "state")), state) == 0;
        int number = found ? (int)cJSON_GetNumberValue(cJSON_GetObjectItem(job, "job")) : 0;
        cJSON_Delete(jobs);
        if (found)
            return number;
    }
    fail_because("the job of m = %d never became %s", m, state);
}

static void cancel_running(const private_daemon *daemon, int m) {
    cJSON *job = daemon_ask(daemon, "cancel", "{'job':%d}", await_job(daemon, m, "running"));
    assert_string_equal(cJSON_GetStringValue(cJSON_GetObjectItem(job, "state")), "cancelled");
    cJSON_Delete(job);
}

static void start_stuck(private_daemon *daemon) {
    prepare_warm(daemon);
    set_compiler("stuck");
    daemon_start(daemon, "--budget", LONG_BUDGET, NULL);
}

static void ask_often(const private_daemon *daemon, int m, int times) {
    while (times-- > 0)
        assert_false(is_tuned(daemon_ask(daemon, "get", GET, m)));
}

static void jobs_are_watched_and_cancelled(void **state) {
    (void)state;
    private_daemon daemon;
    start_stuck(&daemon);
    FILE *waiter = dial(&daemon), *watcher = dial(&daemon);
    say(waiter, REQUEST("get", GET_TUNED), 1, 40);
    say(watcher, REQUEST("watch", "{'job':%d}"), 1, await_job(&daemon, 40, "running"));
    expect(watcher, "'method':'progress'");
    cancel_running(&daemon, 40);
    expect(waiter, "'code':14");
    while (!strstr(expect(watcher, "'job'"), "\"state\":\"cancelled\"")) {
    }
    fclose(waiter);
    fclose(watcher);
    daemon_stop(&daemon);
}

static void waiters_take_turns_and_then_the_most_used(void **state) {
    (void)state;
    private_daemon daemon;
    start_stuck(&daemon);
    ask_often(&daemon, 40, 2);
    await_job(&daemon, 40, "running");
    ask_often(&daemon, 41, 1);
    cJSON_Delete(daemon_ask(&daemon, "get", "{" ON_CPU ",'uses':5,'problem':" GEMM "}", 42));
    FILE *greedy = dial(&daemon), *modest = dial(&daemon);
    for (int m = 50; m <= 51; m++) {
        say(greedy, REQUEST("get", GET_TUNED), m, m);
        await_job(&daemon, m, m == 50 ? "running" : "queued");
    }
    say(modest, REQUEST("get", GET_TUNED), 1, 60);
    await_job(&daemon, 60, "queued");
    static const int order[] = {50, 60, 51, 42, 40, 41};
    for (int i = 0; i < KG_COUNT(order); i++)
        cancel_running(&daemon, order[i]);
    fclose(greedy);
    fclose(modest);
    daemon_stop(&daemon);
}

static void shapes_seen_once_do_not_flood_the_queue(void **state) {
    (void)state;
    private_daemon daemon;
    start_stuck(&daemon);
    for (int m = 100; m < 400; m++)
        ask_often(&daemon, m, 1);
    assert_int_equal(daemon_count(&daemon, "queue", "queued"), 63);
    ask_often(&daemon, 399, 1);
    cancel_running(&daemon, 100);
    await_job(&daemon, 399, "running");
    daemon_stop(&daemon);
}

static void a_full_queue_drops_the_least_used_and_then_refuses(void **state) {
    (void)state;
    enum { LIMIT = 4096, LINES = 8 };
    private_daemon daemon;
    start_stuck(&daemon);
    ask_often(&daemon, 40, 2);
    FILE *lines[LINES];
    for (int i = 0; i < LINES; i++)
        lines[i] = dial(&daemon);
    for (int i = 0; i < LIMIT; i++) {
        say(lines[i % LINES], REQUEST("get", GET_TUNED), i, 100 + i);
        if (i == 0)
            await_job(&daemon, 100, "running");
    }
    daemon_await_count(&daemon, "queue", "waiting", LIMIT);
    cJSON *result;
    assert_fails(daemon_call(&daemon, &result, "get", GET_TUNED, 41), KGEN_LIMIT, "4096 jobs");
    ask_often(&daemon, 41, 1);
    daemon_stop(&daemon);
    for (int i = 0; i < LINES; i++)
        fclose(lines[i]);
}

static void the_queue_survives_a_restart(void **state) {
    (void)state;
    private_daemon daemon;
    start_stuck(&daemon);
    FILE *line = dial(&daemon);
    say(line, REQUEST("get", GET_TUNED), 1, 40);
    await_job(&daemon, 40, "running");
    ask_often(&daemon, 41, 3);
    daemon_stop(&daemon);
    expect(line, "'code':11");
    fclose(line);

    daemon_start(&daemon, "--budget", LONG_BUDGET, NULL);
    await_job(&daemon, 41, "running");
    daemon_kill(&daemon);
    daemon_start(&daemon, "--budget", LONG_BUDGET, NULL);
    await_job(&daemon, 40, "queued");
    daemon_stop(&daemon);
}

static void a_waiter_that_hangs_up_is_forgotten(void **state) {
    (void)state;
    private_daemon daemon;
    start_stuck(&daemon);
    FILE *line = dial(&daemon);
    say(line, REQUEST("get", GET_TUNED), 1, 40);
    daemon_await_count(&daemon, "queue", "waiting", 1);
    fclose(line);
    daemon_await_count(&daemon, "queue", "waiting", 0);
    daemon_stop(&daemon);
}

static void import_from(const private_daemon *from, const private_daemon *to) {
    kg_db *db;
    kg_import_report report;
    assert_ok(kg_db_open(to->database, &db));
    assert_ok(kg_db_import(db, (const char *[]){from->database}, 1, NULL, false, &report));
    assert_int_equal(report.added, 1);
    kg_db_close(db);
}

/* Its own job for m = 1 is stuck, and then cancelled, so only the import can make it tuned. */
static void an_import_is_served_as_tuned_with_no_search(void **state) {
    (void)state;
    private_daemon source, daemon;
    prepare_warm(&source);
    prepare_warm(&daemon);
    run_sql(daemon.database, "DELETE FROM winners");
    set_compiler("stuck");
    daemon_start(&daemon, "--budget", LONG_BUDGET, NULL);
    FILE *line = dial(&daemon);
    say(line, REQUEST("get", "{" ON_CPU ",'notify':true,'problem':" GEMM "}"), 1, 1);
    expect(line, "'tuned':false");
    cancel_running(&daemon, 1);
    set_compiler("working");
    long evaluations = daemon_count(&daemon, "counters", "evaluations");

    import_from(&source, &daemon);
    expect(line, "'method':'improved'");
    cJSON *result = daemon_ask(&daemon, "get", GET, 1);
    assert_runs_right(&daemon, result, 1);
    assert_true(is_tuned(result));
    await_idle(&daemon);
    assert_int_equal(daemon_count(&daemon, "counters", "evaluations"), evaluations);
    fclose(line);
    daemon_stop(&daemon);
}

static void a_frozen_daemon_keeps_its_answers(void **state) {
    (void)state;
    private_daemon source, daemon;
    prepare_warm(&source);
    prepare_warm(&daemon);
    run_sql(daemon.database, "DELETE FROM winners");
    daemon_start(&daemon, "--frozen", NULL);
    cJSON *before = daemon_ask(&daemon, "get", GET, 1);
    import_from(&source, &daemon);
    usleep(10000);
    cJSON *after = daemon_ask(&daemon, "get", GET, 1);
    assert_true(cJSON_Compare(before, after, true));
    cJSON_Delete(before);
    cJSON_Delete(after);
    daemon_stop(&daemon);
}

static void a_provisional_result_is_served_and_tuned_again(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    run_sql(daemon.database, "UPDATE winners SET provisional = 1");
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET_TUNED, 1)));
    cJSON *jobs = daemon_ask(&daemon, "jobs", "{}");
    assert_non_null(job_of(jobs, 1));
    cJSON_Delete(jobs);
    daemon_stop(&daemon);
    /* A restart begins the pause again, so what is asked later goes first. */
    run_sql(daemon.database, "UPDATE winners SET provisional = 1");
    set_compiler("stuck");
    daemon_start(&daemon, "--budget", LONG_BUDGET, NULL);
    await_job(&daemon, 1, "queued");
    ask_often(&daemon, 40, 1);
    cancel_running(&daemon, 40);
    daemon_stop(&daemon);
    set_compiler("working");
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    daemon_await_count(&daemon, "counters", "tunings", 1);
    daemon_stop(&daemon);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identical_requests_share_one_tuning),
        cmocka_unit_test(a_first_answer_is_tuned_behind_and_announced),
        cmocka_unit_test(jobs_are_watched_and_cancelled),
        cmocka_unit_test(waiters_take_turns_and_then_the_most_used),
        cmocka_unit_test(shapes_seen_once_do_not_flood_the_queue),
        cmocka_unit_test(a_full_queue_drops_the_least_used_and_then_refuses),
        cmocka_unit_test(the_queue_survives_a_restart),
        cmocka_unit_test(a_waiter_that_hangs_up_is_forgotten),
        cmocka_unit_test(an_import_is_served_as_tuned_with_no_search),
        cmocka_unit_test(a_frozen_daemon_keeps_its_answers),
        cmocka_unit_test(a_provisional_result_is_served_and_tuned_again),
    };
    return cmocka_run_group_tests(tests, wrap_compiler, NULL);
}
