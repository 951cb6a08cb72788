/* A daemon in a thread of the test, which answers any get with a kernel that writes down its
 * arguments. It makes the library's behaviour testable with no tuning and no waiting. */
#ifndef KG_TESTS_CLIENT_MOCK_DAEMON_H
#define KG_TESTS_CLIENT_MOCK_DAEMON_H

#include "client/run/runner.h"
#include "core/wire.h"
#include "tests/support/support.h"

#include <stdatomic.h>

#define assert_client_ok(call) assert_ok(kg_from_client(call))
#define assert_client_fails(call, status, words) assert_fails(kg_from_client(call), status, words)

enum { MOCK_PARTS = 4 };

/* What a launch writes to its result. */
typedef struct {
    void *operands[KG_OPERANDS], *workspace;
    float alpha, beta;
    int64_t edition; /* mock.edition when the kernel was served */
    int runs[MOCK_PARTS];
} mock_record;

typedef enum { MOCK_RIGHT, MOCK_SILENT, MOCK_WRONG_CODE, MOCK_NO_PLAN, MOCK_HANG_UP } mock_manner;

extern struct mock {
    char socket[PATH_MAX];
    _Atomic mock_manner manner;
    atomic_bool tuned; /* a get that waits is answered only once this is set */
    atomic_int edition, workspace_bytes, lost_codes;
    atomic_int gets, codes; /* requests since mock_start */
} mock;

void mock_start(void);
void mock_stop(void);

/* Sends `improved` on every connection, and returns once it is sent. */
void mock_announce(void);

/* The parameters of the last get. The caller deletes them. */
cJSON *mock_last_get(void);

/* cmocka's setup and teardown: the mock at its defaults, and a client of it as the state. */
int mock_set_up(void **state);
int mock_tear_down(void **state);
#define MOCK_TEST(name) cmocka_unit_test_setup_teardown(name, mock_set_up, mock_tear_down)

#endif
