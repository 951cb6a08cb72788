/* The cache, news of better kernels, and a daemon that misbehaves. */
#include "tests/client/mock_daemon.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const kgen_get_options on_cpu = {.size = sizeof on_cpu, .device = "cpu", .threads = 1};

static kgen_status get_rows(kgen_client *client, int64_t m, const kgen_get_options *options,
                            kgen_kernel **kernel) {
    kgen_gemm gemm = {.size = sizeof gemm, .dtype = KGEN_F32, .m = m, .n = 32, .k = 0};
    return kgen_get_gemm(client, &gemm, options, kernel);
}

/* -1 where it cannot be launched. */
static int64_t edition_of(const kgen_kernel *kernel) {
    _Alignas(16) mock_record record = {.edition = -1};
    kgen_launch(kernel, (void *[]){&record, NULL, NULL}, 3, NULL, NULL);
    return record.edition;
}

static int64_t edition_for(kgen_client *client, int64_t m) {
    kgen_kernel *kernel;
    get_rows(client, m, &on_cpu, &kernel);
    int64_t edition = edition_of(kernel);
    kgen_release(kernel);
    return edition;
}

static void pass_a_clock_tick(void) {
    struct timespec first, now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &first);
    do {
        usleep(1000);
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    } while (now.tv_nsec == first.tv_nsec);
}

static void repeats_stay_in_the_process(void **state) {
    for (int round = 0; round < 3; round++)
        for (int m = 1; m <= 300; m++) {
            mock.edition = round == 0 ? m : -5;
            assert_int_equal(edition_for(*state, m), m);
        }
    assert_int_equal(mock.gets, 300);
    assert_int_equal(mock.codes, 1);
}

static void options_that_matter_are_in_the_key(void **state) {
    kgen_get_options options = on_cpu;
    kgen_kernel *kernel;
    assert_client_ok(get_rows(*state, 1, &options, &kernel));
    options.flags = KGEN_WAIT_TUNED;
    options.timeout_seconds = 1000;
    assert_client_ok(get_rows(*state, 1, &options, &kernel));
    assert_int_equal(mock.gets, 1);
    options.threads = 3;
    assert_client_ok(get_rows(*state, 1, &options, &kernel));
    options.flags = KGEN_COLD_CACHE;
    assert_client_ok(get_rows(*state, 1, &options, &kernel));
    assert_int_equal(mock.gets, 3);
    cJSON *sent = mock_last_get();
    assert_int_equal(cJSON_GetObjectItem(sent, "threads")->valueint, 3);
    assert_true(cJSON_IsTrue(cJSON_GetObjectItem(sent, "cold")));
    cJSON_Delete(sent);
    options.device = "abacus";
    assert_client_fails(get_rows(*state, 1, &options, &kernel), KGEN_INVALID, "abacus");
    assert_null(kernel);
}

static void long_texts_are_told_apart(void **state) {
    char text[4096];
    for (int round = 0; round < 2; round++)
        for (int padding = 700; padding < 740; padding++)
            for (int m = 1; m <= 2; m++) {
                snprintf(text, sizeof text, "{%*s'op':'gemm','dtype':'f32','k':0,'n':32,'m':%d}",
                         padding, "", m);
                double_quote(text);
                kgen_kernel *kernel;
                mock.edition = m;
                assert_client_ok(kgen_get_ex(*state, text, &on_cpu, &kernel));
                assert_int_equal(edition_of(kernel), m);
            }
    assert_int_equal(mock.gets, 80);
}

static void a_better_kernel_comes_at_the_next_lookup(void **state) {
    kgen_kernel *first, *better;
    mock.tuned = false;
    assert_client_ok(get_rows(*state, 1, &on_cpu, &first));
    assert_false(kgen_is_tuned(first));
    mock.tuned = true;
    mock.edition = 1;
    mock_announce();
    pass_a_clock_tick();
    assert_client_ok(get_rows(*state, 1, &on_cpu, &better));
    assert_true(kgen_is_tuned(better));
    assert_string_equal(kgen_config(better), "{\"edition\":1}");
    assert_int_equal(edition_of(better), 1);
    assert_int_equal(edition_of(first), 0);
}

static void the_daemon_hears_how_much_a_first_answer_is_used(void **state) {
    mock.tuned = false;
    int lookups = 0;
    for (; mock.gets < 2; lookups++) {
        assert_int_equal(edition_for(*state, 1), 0);
        usleep(lookups < 10 ? 0 : 50000);
    }
    cJSON *sent = mock_last_get();
    int64_t uses = 1;
    assert_ok(kg_json_integer(sent, "uses", 1, INT32_MAX, &uses));
    assert_int_equal(uses, lookups - 1);
    cJSON_Delete(sent);
}

static void kernels_and_the_client_outlive_the_daemon(void **state) {
    mock.tuned = false;
    assert_int_equal(edition_for(*state, 1), 0);
    mock_stop();
    mock.edition = 1;
    mock_start();
    assert_int_equal(edition_for(*state, 2), 1);
    assert_int_equal(edition_for(*state, 1), 1); /* news may have been lost, so it asked again */
    mock_stop();
    pass_a_clock_tick();
    assert_int_equal(edition_for(*state, 1), 1);
    kgen_kernel *kernel;
    kgen_get_options briefly = on_cpu;
    briefly.timeout_seconds = 0.05;
    assert_client_fails(get_rows(*state, 3, &briefly, &kernel), KGEN_CONNECTION, mock.socket);
}

static void a_bad_daemon_gives_errors(void **state) {
    kgen_kernel *kernel;
    mock.manner = MOCK_WRONG_CODE;
    assert_client_fails(get_rows(*state, 1, &on_cpu, &kernel), KGEN_CONNECTION, "hash");
    mock.manner = MOCK_NO_PLAN;
    assert_client_fails(get_rows(*state, 1, &on_cpu, &kernel), KGEN_CONNECTION, "plan");
    mock.manner = MOCK_HANG_UP;
    assert_client_fails(get_rows(*state, 1, &on_cpu, &kernel), KGEN_CONNECTION, "closed");
    mock.manner = MOCK_SILENT;
    kgen_get_options briefly = on_cpu;
    briefly.timeout_seconds = 0.02;
    assert_client_fails(get_rows(*state, 1, &briefly, &kernel), KGEN_TIMEOUT, "timed out");
    mock.manner = MOCK_RIGHT;
    mock.lost_codes = 1;
    assert_int_equal(edition_for(*state, 1), 0);
}

static void *wait_for_tuning(void *client) {
    kgen_get_options waiting = on_cpu;
    waiting.flags = KGEN_WAIT_TUNED;
    kgen_kernel *kernel;
    return get_rows(client, 1, &waiting, &kernel) == KGEN_OK ? kernel : NULL;
}

static void a_waiting_thread_delays_no_other_and_survives_a_restart(void **state) {
    pthread_t waiter;
    mock.tuned = false;
    pthread_create(&waiter, NULL, wait_for_tuning, *state);
    while (mock.gets == 0)
        usleep(1000);
    assert_int_equal(edition_for(*state, 2), 0);
    mock.tuned = true;
    mock_stop();
    mock_start();
    void *kernel;
    pthread_join(waiter, &kernel);
    assert_true(kgen_is_tuned(kernel));
}

static atomic_bool stop;

static void *keep_looking_up(void *client) {
    for (int i = 0; i < 200 || !stop; i++)
        if (edition_for(client, 1 + i % 200) < 0)
            return client;
    return NULL;
}

static bool gets_old_and_new_kernels(void *client) {
    bool right = edition_for(client, 1) >= 0 && edition_for(client, 1000) == mock.edition;
    kgen_close(client);
    return right;
}

static void threads_and_forked_children_share_a_client(void **state) {
    pthread_t threads[4];
    mock.tuned = false;
    for (int i = 0; i < KG_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, keep_looking_up, *state);
    bool right = true;
    for (int i = 0; i < 8; i++) {
        right = right && holds_in_a_child(gets_old_and_new_kernels, *state);
        mock.edition = i + 1;
        mock_announce();
    }
    stop = true;
    for (int i = 0; i < KG_COUNT(threads); i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        right = right && !failed;
    }
    assert_true(right);
}

static void bad_arguments_are_refused(void **state) {
    kgen_kernel *kernel;
    kgen_client *client;
    assert_client_fails(kgen_get(NULL, "cpu", "{}", 0, &kernel), KGEN_INVALID, "client");
    assert_client_fails(kgen_get(*state, "cpu", NULL, 0, &kernel), KGEN_INVALID, "problem");
    assert_client_fails(kgen_get(*state, "cpu", "{}", 0, NULL), KGEN_INVALID, "kernel");
    assert_client_fails(kgen_get(*state, "cpu", "{}", 0, &kernel), KGEN_INVALID, "op");
    assert_client_fails(kgen_get(*state, "cpu", "{}", 64, &kernel), KGEN_INVALID, "flags");
    assert_client_fails(get_rows(*state, -1, &on_cpu, &kernel), KGEN_INVALID, "\"m\"");
    assert_client_fails(get_rows(*state, 1, &(kgen_get_options){0}, &kernel), KGEN_INVALID,
                        "sizeof(kgen_get_options)");
    assert_int_equal(mock.gets, 0);

    char path[PATH_MAX];
    scratch_path("nobody.sock", path);
    assert_client_fails(kgen_open(path, &client), KGEN_CONNECTION, path);
    assert_null(client);
    assert_client_fails(kgen_open(mock.socket, NULL), KGEN_INVALID, "client");
    kgen_release(NULL);
    kgen_close(NULL);
}

static void structs_of_other_versions_work(void **state) {
    kgen_kernel *kernel;
    kgen_get_options older = {offsetof(kgen_get_options, flags), "cpu", 0xffff, -1, -1};
    assert_client_ok(get_rows(*state, 1, &older, &kernel));
    struct {
        kgen_get_options known;
        int64_t added;
    } newer = {on_cpu, 0};
    newer.known.size = sizeof newer;
    assert_client_ok(get_rows(*state, 1, &newer.known, &kernel));
    newer.added = 1;
    assert_client_fails(get_rows(*state, 1, &newer.known, &kernel), KGEN_INVALID, "newer");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MOCK_TEST(repeats_stay_in_the_process),
        MOCK_TEST(options_that_matter_are_in_the_key),
        MOCK_TEST(long_texts_are_told_apart),
        MOCK_TEST(a_better_kernel_comes_at_the_next_lookup),
        MOCK_TEST(the_daemon_hears_how_much_a_first_answer_is_used),
        MOCK_TEST(kernels_and_the_client_outlive_the_daemon),
        MOCK_TEST(a_bad_daemon_gives_errors),
        MOCK_TEST(a_waiting_thread_delays_no_other_and_survives_a_restart),
        MOCK_TEST(threads_and_forked_children_share_a_client),
        MOCK_TEST(bad_arguments_are_refused),
        MOCK_TEST(structs_of_other_versions_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
