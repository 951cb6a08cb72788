/* Kills, a full disk and a lost compiler. */
#include "tests/daemon/talk.h"
#include "tests/db/store.h"

#include <errno.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* This process adopts whatever the daemon leaves behind, and all of that must end by itself. */
static void assert_no_orphans(void) {
    double deadline = kg_now() + PATIENCE_SECONDS;
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0; usleep(ended ? 0 : 2000))
        assert_true(kg_now() < deadline);
    assert_int_equal(errno, ECHILD);
}

static kgen_status mark_tuned(const kg_winner *winner, void *tuned) {
    kg_problem problem;
    assert_ok(kg_problem_parse(winner->key.problem, &problem));
    ((bool *)tuned)[problem.tensors[KG_OUT].shape[0]] = winner->tuned && winner->plan;
    return KGEN_OK;
}

static void assert_stored(const private_daemon *daemon, int first, int last) {
    bool *tuned = calloc(last + 2, sizeof *tuned);
    kg_db *db;
    assert_intact(daemon->database);
    assert_ok(kg_db_open(daemon->database, &db));
    assert_ok(kg_db_each_winner(db, NULL, mark_tuned, tuned));
    kg_db_close(db);
    for (int m = first; m <= last; m++)
        assert_true(tuned[m]);
    free(tuned);
}

static bool replies_by(FILE *line, double moment) {
    struct pollfd watched = {.fd = fileno(line), .events = POLLIN};
    return poll(&watched, 1, (int)fmax(0, (moment - kg_now()) * 1e3)) > 0;
}

/* Tunes one problem after another. Every fourth kill follows a reply at once. */
static void kills_at_random_moments_lose_nothing(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    uint64_t seed = 6;
    int acknowledged = 1;
    for (int round = 0; round < sweep_length(8); round++) {
        bool at_reply = round % 4 == 3;
        daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
        double moment =
            kg_now() + (at_reply ? PATIENCE_SECONDS : 1e-3 * kg_random_between(&seed, 0, 700));
        FILE *line = dial(&daemon);
        do {
            say(line, REQUEST("get", GET_TUNED), 1, acknowledged + 1);
            if (!replies_by(line, moment))
                break;
            expect(line, "'tuned':true");
            acknowledged++;
        } while (!at_reply);
        daemon_kill(&daemon);
        fclose(line);
        assert_no_orphans();
        assert_stored(&daemon, 1, acknowledged);
    }
}

static void a_kill_takes_a_stuck_compiler_with_it(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    set_compiler("stuck");
    daemon_start(&daemon, "--budget", LONG_BUDGET, NULL);
    assert_false(is_tuned(daemon_ask(&daemon, "get", GET, 40)));
    await_stuck_compiler();
    daemon_kill(&daemon);
    assert_no_orphans();
}

/* Workers are children of the daemon's threads. */
static int kill_workers(const private_daemon *daemon) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", (int)daemon->pid);
    glob_t lists;
    assert_int_equal(glob(pattern, 0, NULL, &lists), 0);
    int killed = 0;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *list = fopen(lists.gl_pathv[i], "re");
        assert_non_null(list);
        for (char pid[16]; fscanf(list, "%15s", pid) == 1;)
            killed += kill((pid_t)strtol(pid, NULL, 10), SIGKILL) == 0;
        fclose(list);
    }
    globfree(&lists);
    return killed;
}

static void a_search_outlives_its_workers(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    set_compiler("stuck");
    daemon_start(&daemon, "--budget", "3", NULL);
    FILE *line = dial(&daemon);
    say(line, REQUEST("get", GET_TUNED), 1, 40);
    await_stuck_compiler();
    assert_true(kill_workers(&daemon) > 0);
    set_compiler("working");
    expect(line, "'tuned':true");
    fclose(line);
    cJSON *result = daemon_ask(&daemon, "get", GET, 40);
    assert_runs_right(&daemon, result, 40);
    cJSON_Delete(result);
    daemon_stop(&daemon);
    assert_no_orphans();
}

static void limit_files(const private_daemon *daemon, rlim_t bytes) {
    assert_int_equal(
        prlimit(daemon->pid, RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}, NULL), 0);
}

/* The limit is below where the log has got to, and above what a compiler writes. */
static void a_full_disk_fails_only_what_must_be_written(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET, 1)));
    run_sql(daemon.database, "INSERT INTO code (hash, bytes) VALUES ('filler', zeroblob(3000000))");
    limit_files(&daemon, 2 << 20);
    cJSON *result;
    assert_fails(daemon_call(&daemon, &result, "get", GET_TUNED, 2), KGEN_DATABASE,
                 daemon.database);
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET, 1)));
    assert_false(is_tuned(daemon_ask(&daemon, "get", GET, 2)));
    limit_files(&daemon, RLIM_INFINITY);
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET_TUNED, 2)));
    daemon_stop(&daemon);
    assert_stored(&daemon, 1, 2);
}

static void a_lost_compiler_fails_only_what_must_be_compiled(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    set_compiler("missing");
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET_TUNED, 1)));
    cJSON *result;
    assert_fails(daemon_call(&daemon, &result, "get", GET_TUNED, 2), KGEN_COMPILE, "not found");
    set_compiler("working");
    assert_true(is_tuned(daemon_ask(&daemon, "get", GET_TUNED, 2)));
    daemon_stop(&daemon);
    assert_no_orphans();
}

static void a_locked_database_does_not_stop_answers(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    sqlite3 *writer;
    assert_int_equal(sqlite3_open(daemon.database, &writer), SQLITE_OK);
    assert_int_equal(sqlite3_exec(writer, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    assert_false(is_tuned(daemon_ask(&daemon, "get", GET, 2)));
    cJSON *result = daemon_ask(&daemon, "get", GET, 1);
    assert_runs_right(&daemon, result, 1);
    cJSON_Delete(result);
    daemon_stop(&daemon);
    sqlite3_close(writer);
}

static void lost_code_is_built_again(void **state) {
    (void)state;
    private_daemon daemon;
    prepare_warm(&daemon);
    run_sql(daemon.database,
            "UPDATE code SET bytes = x'00' WHERE hash IN (SELECT code FROM winners)");
    daemon_start(&daemon, NULL);
    cJSON *code, *result = daemon_ask(&daemon, "get", GET, 1);
    const cJSON *hash = cJSON_GetObjectItem(cJSON_GetObjectItem(result, "plan"), "code");
    assert_fails(daemon_call(&daemon, &code, "code", "{'hash':'%s'}", cJSON_GetStringValue(hash)),
                 KGEN_NOT_FOUND, "no code");
    cJSON_Delete(result);
    result = daemon_ask(&daemon, "get", GET, 1);
    assert_runs_right(&daemon, result, 1);
    assert_true(is_tuned(result));
    daemon_stop(&daemon);
}

int main(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kills_at_random_moments_lose_nothing),
        cmocka_unit_test(a_kill_takes_a_stuck_compiler_with_it),
        cmocka_unit_test(a_search_outlives_its_workers),
        cmocka_unit_test(a_full_disk_fails_only_what_must_be_written),
        cmocka_unit_test(a_lost_compiler_fails_only_what_must_be_compiled),
        cmocka_unit_test(a_locked_database_does_not_stop_answers),
        cmocka_unit_test(lost_code_is_built_again),
    };
    return cmocka_run_group_tests(tests, wrap_compiler, NULL);
}
