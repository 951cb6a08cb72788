/* The client's end of the protocol, against listeners that misbehave. */
#include "core/paths.h"
#include "tests/daemon/talk.h"
#include "tests/db/store.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int bind_fresh(char path[PATH_MAX]) {
    struct sockaddr_un address;
    fresh_path("sock", path);
    assert_ok(kg_socket_address(path, &address));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

/* Returns the daemon's end, on which a test writes the replies beforehand. */
static FILE *connect_to_mock(kg_connection **connection) {
    char path[PATH_MAX];
    int listener = bind_fresh(path);
    assert_int_equal(listen(listener, 1), 0);
    assert_ok(kg_connection_open(path, KG_NO_DEADLINE, connection));
    FILE *mock = fdopen(accept(listener, NULL, NULL), "r");
    close(listener);
    return mock;
}

static void another_users_daemon_is_refused(void **state) {
    (void)state;
    if (geteuid() != 0)
        skip_because("only root can listen as another user");
    char path[PATH_MAX];
    int listener = bind_fresh(path);
    assert_int_equal(seteuid(NOBODY), 0);
    int listening = listen(listener, 1);
    assert_int_equal(seteuid(0), 0);
    assert_int_equal(listening, 0);
    kg_connection *connection;
    assert_fails(kg_connection_open(path, KG_NO_DEADLINE, &connection), KGEN_PERMISSION, "65534");
    close(listener);
}

static void code_with_another_hash_is_refused(void **state) {
    (void)state;
    kg_connection *connection;
    FILE *mock = connect_to_mock(&connection);
    say(mock, "{'id':1,'result':{'size':3,'data':'YWJk'}}");
    kg_hash hash = kg_hash_of("abc", 3);
    kg_bytes code;
    assert_fails(kg_connection_fetch_code(connection, &hash, KG_NO_DEADLINE, &code),
                 KGEN_CONNECTION, "does not have the hash");
    assert_null(code.data);
    kg_connection_close(connection);
    fclose(mock);
}

static void count_notification(const char *method, const cJSON *params, void *count) {
    (void)params;
    assert_string_equal(method, "improved");
    (*(int *)count)++;
}

static void a_late_reply_is_passed_over_and_a_hang_up_raises_no_signal(void **state) {
    (void)state;
    kg_connection *connection;
    FILE *mock = connect_to_mock(&connection);
    int notifications = 0;
    kg_connection_on_notification(connection, count_notification, &notifications);
    cJSON *result;
    assert_fails(kg_connection_call(connection, "a", NULL, 0, &result), KGEN_TIMEOUT, "timed out");
    say(mock, "{'id':1,'result':1}\n{'method':'improved'}\n{'id':2,'error':{'code':7,'message':'no "
              "cc'}}");
    assert_fails(kg_connection_call(connection, "b", NULL, KG_NO_DEADLINE, &result), KGEN_COMPILE,
                 "no cc");
    assert_int_equal(notifications, 1);
    fclose(mock);
    assert_fails(kg_connection_call(connection, "c", NULL, KG_NO_DEADLINE, &result),
                 KGEN_CONNECTION, "daemon");
    kg_connection_close(connection);
}

static void large_code_comes_in_pieces(void **state) {
    (void)state;
    static unsigned char bytes[2 * KG_CODE_CHUNK + 5];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)kg_random(&seed);
    kg_bytes code = {bytes, sizeof bytes};
    kg_hash hash = kg_hash_of(bytes, sizeof bytes);
    private_daemon daemon;
    daemon_prepare(&daemon);
    kg_db *db;
    assert_ok(kg_db_open(daemon.database, &db));
    assert_ok(kg_db_put_generic(db, &hash, "kind", "{}", &code));
    kg_db_close(db);

    daemon_start(&daemon, NULL);
    kg_connection *connection = daemon_connect(&daemon);
    assert_ok(kg_connection_fetch_code(connection, &hash, KG_NO_DEADLINE, &code));
    assert_int_equal(code.size, sizeof bytes);
    assert_memory_equal(code.data, bytes, sizeof bytes);
    free(code.data);
    kg_connection_close(connection);
    daemon_stop(&daemon);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_users_daemon_is_refused),
        cmocka_unit_test(code_with_another_hash_is_refused),
        cmocka_unit_test(a_late_reply_is_passed_over_and_a_hang_up_raises_no_signal),
        cmocka_unit_test(large_code_comes_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
