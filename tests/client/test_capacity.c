#include "client/cache.h"
#include "tests/client/mock_daemon.h"

static void launch_rows(kgen_client *client, int64_t m) {
    kgen_gemm gemm = {.size = sizeof gemm, .dtype = KGEN_F32, .m = m, .n = 32, .k = 0};
    kgen_get_options options = {.size = sizeof options, .device = "cpu", .threads = 1};
    kgen_kernel *kernel;
    _Alignas(16) mock_record record = {0};
    assert_client_ok(kgen_get_gemm(client, &gemm, &options, &kernel));
    assert_client_ok(kgen_launch(kernel, (void *[]){&record, NULL, NULL}, 3, NULL, NULL));
    assert_int_equal(record.runs[0], 1);
    kgen_release(kernel);
}

static void a_full_cache_keeps_what_it_has_and_passes_the_rest_on(void **state) {
    for (int m = 1; m <= KG_CACHE_CAPACITY; m++)
        launch_rows(*state, m);
    for (int round = 0; round < 2; round++) {
        launch_rows(*state, KG_CACHE_CAPACITY);
        launch_rows(*state, KG_CACHE_CAPACITY + 1);
    }
    assert_int_equal(mock.gets, KG_CACHE_CAPACITY + 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MOCK_TEST(a_full_cache_keeps_what_it_has_and_passes_the_rest_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
