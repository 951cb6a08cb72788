/* The cuBLASLt peer against a stand-in, so that its constants and its mapping of row-major problems
 * are known to be right before any GPU time is spent. */
#include "bench/peers/peer.h"
#include "tests/support/support.h"
#include "tuner/rig.h"

#include <stdlib.h>
#include <string.h>

static kgen_status run_peer(void *const operands[KG_OPERANDS], void *workspace, void *context) {
    (void)workspace;
    kg_attempt *attempt = context;
    memcpy(attempt->operands, operands, sizeof attempt->operands);
    KG_TRY(kg_cublaslt_peer.bind(attempt));
    return kg_cublaslt_peer.run(attempt);
}

/* The peer is opened for the simulated GPU, but the stand-in works on the host's memory. */
static kgen_status check(const char *keys, int variant) {
    static kg_device *gpu, *cpu;
    if (!gpu) {
        assert_ok(kg_device_open("cuda:0", 0, &gpu));
        assert_ok(kg_device_open("cpu", 1, &cpu));
    }
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f32',%s}", keys);
    kg_attempt attempt = {gpu, &problem, 1, variant,
                          .state = calloc(1, kg_cublaslt_peer.state_size)};
    kg_rig *rig;
    assert_ok(kg_rig_open(cpu, &problem, &rig));
    kgen_status status = kg_cublaslt_peer.open(&attempt);
    if (status == KGEN_OK)
        status = kg_rig_verify_runner(rig, run_peer, &attempt, 0);
    kg_cublaslt_peer.close(&attempt);
    kg_rig_close(rig);
    free(attempt.state);
    return status;
}

static void maps_problems_to_column_major(void **state) {
    (void)state;
    assert_int_equal(setenv("LD_LIBRARY_PATH", MOCK_FOLDER, 1), 0);
    assert_ok(check("'m':5,'n':7,'k':9", 0));
    assert_ok(check("'m':5,'n':7,'k':9,'a_strides':[1,6],'bias':true,'activation':'relu'", 1));
    assert_ok(check("'m':1,'n':7,'k':9,'b_strides':[1,12],'alpha':2,'beta':0.5", 2));
    assert_ok(check("'m':5,'n':1,'k':1,'out_strides':[3,1]", 0));
    assert_ok(check("'m':5,'n':7,'k':4,'batch':[2,3],'a_strides':[200,4,12,1],"
                    "'b_strides':[0,4,1,12]",
                    0));
    assert_int_equal(check("'m':5,'n':7,'k':9", 3), KGEN_UNSUPPORTED);
    assert_int_equal(check("'m':5,'n':7,'k':9,'a_strides':[20,2]", 0), KGEN_UNSUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps_problems_to_column_major)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
