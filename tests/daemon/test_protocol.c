/* The protocol and its limits, on one frozen daemon. */
#include "tests/daemon/talk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

static private_daemon service;

static int start(void **state) {
    (void)state;
    daemon_prepare(&service);
    daemon_start(&service, "--frozen", NULL);
    return 0;
}

static int stop(void **state) {
    (void)state;
    daemon_stop(&service);
    return 0;
}

static void ids_are_echoed_exactly(void **state) {
    (void)state;
    static const char *const ids[] = {"0",
                                      "7",
                                      "-3",
                                      "1.5e3",
                                      "18446744073709551617",
                                      "null",
                                      "''",
                                      "'x'",
                                      "'a\\',\\'id\\':1'",
                                      "'\\u00e9'"};
    FILE *line = dial(&service);
    for (int i = 0; i < KG_COUNT(ids); i++) {
        char wanted[96];
        snprintf(wanted, sizeof wanted, "{'jsonrpc':'2.0','id':%s,'result':{'tuned':false", ids[i]);
        say(line, "{'params':" GET ", 'id' : %s ,'method':'get','jsonrpc':'2.0'}", 5, ids[i]);
        expect(line, wanted);
    }
    fclose(line);
}

static void bad_requests_name_their_fault(void **state) {
    (void)state;
#define CALL(rest) "{'jsonrpc':'2.0','id':1,'method':" rest "}"
    static const char *const cases[][3] = {
        {"{'jsonrpc':", "'id':null,'error':{'code':-32700", "JSON"},
        {"[1,", "'id':null,'error':{'code':-32700", "JSON"},
        {"[]", "'id':null,'error':{'code':-32600", "empty"},
        {"\v" CALL("'status'"), "'id':null,'error':{'code':-32600", "object"},
        {"7", "'id':null,'error':{'code':-32600", "object"},
        {"{'jsonrpc':'2.0','id':{},'method':'status'}", "'id':null,'error':{'code':-32600", "id"},
        {"{'id':1,'method':'status'}", "'id':1,'error':{'code':-32600", "jsonrpc"},
        {CALL("'status','params':{'a':1,'a':2}"), "'id':1,'error':{'code':-32600", "twice"},
        {CALL("'\xff'"), "'id':1,'error':{'code':-32601", "\\\"?\\\""},
        {CALL("'get'"), "'code':-32602", "problem"},
        {CALL("'get','params':{'problem':{},'wiat':true}"), "'code':-32602", "wiat"},
        {CALL("'get','params':{'problem':{'op':'gemm','dtype':'f32','m':1,'n':-1,'k':1}}"),
         "'code':-32602", "\\\"n\\\""},
        {CALL("'get','params':{'device':'hip:99','problem':{'op':'gemm','dtype':'f32','m':1,'n':1,'"
              "k':1}}"),
         "'code':5", "hip:99"},
        {CALL("'code','params':{'hash':'../x'}"), "'code':-32602", "hash"},
        {CALL("'cancel','params':{'job':99}"), "'code':15", "99"}};
    FILE *line = dial(&service);
    for (int i = 0; i < KG_COUNT(cases); i++) {
        say(line, "%s", cases[i][0]);
        assert_non_null(strstr(expect(line, cases[i][1]), cases[i][2]));
    }
    fclose(line);
}

static void notifications_and_batches_follow_the_specification(void **state) {
    (void)state;
#define NOTIFICATION "{'jsonrpc':'2.0','method':'nothing'}"
    FILE *line = dial(&service);
    say(line, NOTIFICATION "\n[" NOTIFICATION "," NOTIFICATION "]");
    say(line, "[" REQUEST("get", GET) ", 3, " NOTIFICATION "," REQUEST("jobs", "[]") "]", 1, 6, 2);
    cJSON *replies = cJSON_Parse(hear(line)), *reply;
    assert_int_equal(cJSON_GetArraySize(replies), 3);
    cJSON_ArrayForEach(reply, replies) {
        bool has_id = cJSON_IsNumber(cJSON_GetObjectItem(reply, "id"));
        assert_true(kg_json_has(reply, has_id ? "result" : "error"));
    }
    cJSON_Delete(replies);
    for (int i = 0; i < 300; i++)
        send_bytes(line, i ? ",1" : "[1", 2);
    say(line, "]");
    expect(line, "at most 256");
    fclose(line);
}

static void lines_are_read_as_people_send_them(void **state) {
    (void)state;
    FILE *line = dial(&service);
    say(line, "\xef\xbb\xbf" REQUEST("status", "{}") " \r\n\r\n", 1);
    expect(line, "'protocol':1");
    char last[256];
    int length = snprintf(last, sizeof last, REQUEST("get", GET), 2, 7);
    double_quote(last);
    for (int at = 0; at < length; at++)
        send_bytes(line, last + at, 1);
    shutdown(fileno(line), SHUT_WR);
    expect(line, "'id':2,'result'");
    assert_null(hear(line));
    fclose(line);
}

static void a_long_line_is_refused_before_it_ends(void **state) {
    (void)state;
    static char blanks[KG_MAX_MESSAGE + 1];
    memset(blanks, ' ', sizeof blanks);
    FILE *line = dial(&service);
    send_bytes(line, blanks, KG_MAX_MESSAGE - 100);
    say(line, REQUEST("jobs", "{}"), 1);
    expect(line, "'id':1,'result'");
    send_bytes(line, blanks, sizeof blanks);
    expect(line, "1 MiB");
    say(line, "the rest of it\n" REQUEST("jobs", "{}"), 2);
    expect(line, "'id':2,'result'");
    fclose(line);
}

static void a_client_that_never_reads_costs_only_itself(void **state) {
    (void)state;
    char request[256];
    int length = snprintf(request, sizeof request, REQUEST("get", GET) "\n", 1, 5);
    double_quote(request);
    FILE *deaf = dial(&service);
    long sent = 0;
    /* The daemon has stopped reading once it serves others and still takes nothing. */
    for (int refusals = 0; refusals < 20;) {
        if (send(fileno(deaf), request, length, MSG_DONTWAIT) == length) {
            refusals = 0;
            assert_true(++sent < 50000);
        } else {
            assert_int_equal(errno, EAGAIN);
            cJSON_Delete(daemon_ask(&service, "get", GET, 5));
            refusals++;
        }
    }
    while (sent-- > 0)
        expect(deaf, "'result'");
    fclose(deaf);
}

static void a_thousand_clients_get_right_answers(void **state) {
    (void)state;
    enum { CLIENTS = 1000, PROBLEMS = 20 };
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    FILE *lines[CLIENTS];
    cJSON *first[PROBLEMS];
    for (int i = 0; i < CLIENTS; i++)
        lines[i] = dial(&service);
    for (int i = 0; i < CLIENTS; i++)
        say(lines[i], REQUEST("get", GET), i, 100 + i % PROBLEMS);
    for (int i = 0; i < CLIENTS; i++) {
        cJSON *reply = cJSON_Parse(expect(lines[i], "'result'"));
        assert_int_equal(cJSON_GetNumberValue(cJSON_GetObjectItem(reply, "id")), i);
        cJSON *result = cJSON_GetObjectItem(reply, "result");
        if (i < PROBLEMS) {
            assert_runs_right(&service, result, 100 + i);
            first[i] = cJSON_Duplicate(result, true);
        }
        assert_true(cJSON_Compare(result, first[i % PROBLEMS], true));
        cJSON_Delete(reply);
    }
    for (int i = 0; i < CLIENTS; i++)
        fclose(lines[i]);
    for (int i = 0; i < PROBLEMS; i++)
        cJSON_Delete(first[i]);
}

static void a_frozen_daemon_tunes_nothing(void **state) {
    (void)state;
    assert_false(is_tuned(daemon_ask(&service, "get", GET_TUNED, 9)));
    assert_int_equal(daemon_count(&service, "queue", "queued"), 0);
    assert_int_equal(daemon_count(&service, "queue", "running"), 0);
    assert_int_equal(daemon_count(&service, "counters", "evaluations"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_echoed_exactly),
        cmocka_unit_test(bad_requests_name_their_fault),
        cmocka_unit_test(notifications_and_batches_follow_the_specification),
        cmocka_unit_test(lines_are_read_as_people_send_them),
        cmocka_unit_test(a_long_line_is_refused_before_it_ends),
        cmocka_unit_test(a_client_that_never_reads_costs_only_itself),
        cmocka_unit_test(a_thousand_clients_get_right_answers),
        cmocka_unit_test(a_frozen_daemon_tunes_nothing),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
