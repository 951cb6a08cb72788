#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GEMM "'op':'gemm','dtype':'f32','m':4,'n':5,'k':6"
#define INT8 "'op':'gemm','dtype':'i8','m':4,'n':5,'k':6"
#define CONV "'op':'conv','dtype':'f16','input':[2,4,8,8],'filter':[6,4,3,3]"
#define TRANSPOSE "'op':'transpose','dtype':'f32'"

static void as_object(const char *members, char text[512]) {
    snprintf(text, 512, "{%s}", members);
    double_quote(text);
}

static void errors_name_the_key(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'dtype':'f32'", "\"op\" is missing"},
        {"'op':'sort','dtype':'f32'", "\"op\" cannot be \"sort\" (expected gemm, conv"},
        {"'op':'gemm','dtype':'f64','m':1,'n':1,'k':1", "\"dtype\""},
        {"'op':'gemm','dtype':'f32','m':1,'n':1", "\"k\" is missing"},
        {"'op':'gemm','dtype':'f32','m':-1,'n':1,'k':1", "\"m\" must be from 0"},
        {"'op':'gemm','dtype':'f32','m':1,'n':1.5,'k':1", "\"n\" takes only whole"},
        {"'op':'gemm','dtype':'f32','m':1,'n':'1','k':1", "\"n\" takes only whole"},
        {"'op':'gemm','dtype':'f32','m':1e999,'n':1,'k':1", "\"m\""},
        {"'op':'gemm','dtype':'f32','m':4294967296,'n':4294967296,'k':0", "\"m\" and \"n\""},
        {GEMM ",'lda':4", "unknown key \"lda\""},
        {GEMM ",'perm':[0]", "unknown key \"perm\""},
        {GEMM ",'batch':[1,1,1,1,1,1,1]", "\"batch\" has more than 6"},
        {GEMM ",'batch':[2],'a_strides':[6,1]", "\"a_strides\" needs 3"},
        {GEMM ",'b_strides':[-5,1]", "\"b_strides\" must be from 0"},
        {GEMM ",'b_strides':[281474976710656,1]", "\"b_strides\" span"},
        {GEMM ",'out_strides':[4,1]", "\"out_strides\" make the result overlap"},
        {GEMM ",'out_strides':[0,1]", "\"out_strides\" make the result overlap"},
        {GEMM ",'alpha':1e39", "\"alpha\""},
        {GEMM ",'bias':1", "\"bias\""},
        {GEMM ",'align':24", "\"align\""},
        {GEMM ",'b_dtype':'f16'", "\"b_dtype\""},
        {GEMM ",'out_dtype':'i32'", "\"out_dtype\""},
        {INT8 ",'alpha':2", "\"alpha\""},
        {INT8 ",'beta':0.5", "\"beta\""},
        {INT8 ",'activation':'gelu'", "\"activation\""},
        {INT8 ",'scale_a':'tensor'", "\"scale_a\""},
        {CONV ",'groups':4", "\"groups\" must divide"},
        {CONV ",'groups':2", "\"filter\" has 4 channels"},
        {CONV ",'stride':[1]", "\"stride\" needs 2"},
        {CONV ",'stride':[0,1]", "\"stride\" must be from 1"},
        {CONV ",'padding':[1,1]", "\"padding\" needs a [before, after] pair"},
        {CONV ",'dilation':[4,1]", "\"filter\", once dilated"},
        {CONV ",'direction':'backward_weights','bias':true", "\"bias\""},
        {CONV ",'direction':'backward_data','input_strides':[0,64,8,1]", "\"input_strides\" make"},
        {TRANSPOSE ",'shape':[2,3],'perm':[1,1]", "\"perm\" names axis 1 twice"},
        {TRANSPOSE ",'shape':[2,3],'perm':[0,2]", "\"perm\""},
        {TRANSPOSE ",'shape':[1,1,1,1,1,1,1,1,1],'perm':[0]", "\"shape\" has more than 8"},
    };
    for (int i = 0; i < KG_COUNT(cases); i++) {
        char text[512];
        kg_problem problem;
        as_object(cases[i][0], text);
        if (kg_problem_parse(text, &problem) == KGEN_OK || !strstr(kg_error_message(), cases[i][1]))
            fail_because("%s: wanted %s, got %s", text, cases[i][1], kg_error_message());
    }
}

static void equal_work_shares_a_key(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {GEMM ",'name':'x','batch':[1],'a_strides':[99,6,1],'alpha':1,'c_strides':[0,0,0]", GEMM},
        {GEMM ",'alpha':-0.3,'beta':7", GEMM ",'alpha':2,'beta':1"},
        {GEMM ",'batch':[3,1,2],'b_strides':[0,7,0,5,1]",
         "'op':'gemm','dtype':'f32','batch':[6],'m':4,'n':5,'k':6,'b_strides':[0,5,1]"},
        {CONV ",'stride':[2,2],'padding':[[1,1],[1,1]]",
         CONV ",'stride':[2,2],'padding':[[1,0],[1,0]]"},
        {CONV ",'input_strides':[256,1,32,4],'filter_strides':[36,1,12,4],"
              "'output_strides':[216,1,36,6]",
         CONV ",'layout':'nhwc'"},
        {TRANSPOSE ",'shape':[1,7,9,3],'perm':[0,-1,1,2]",
         TRANSPOSE ",'shape':[63,3],'perm':[1,0]"},
        {TRANSPOSE ",'shape':[3,63],'perm':[0,1],'a_strides':[1,3]",
         TRANSPOSE ",'shape':[63,3],'perm':[1,0]"},
        {TRANSPOSE ",'shape':[],'perm':[]", TRANSPOSE ",'shape':[1],'perm':[0]"},
    };
    for (int i = 0; i < KG_COUNT(cases); i++) {
        char wanted[512], *key;
        kg_problem problem = problem_of("{%s}", cases[i][0]);
        as_object(cases[i][1], wanted);
        assert_ok(kg_problem_key(&problem, &key));
        assert_string_equal(key, wanted);
        free(key);
    }
}

static void canonical_text_reads_back_the_same(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < sweep_length(3000); round++) {
        char *text;
        kg_problem problem = random_problem(&seed, round % 3, ~0U), again;
        assert_ok(kg_json_finish(kg_problem_to_json(&problem), &text));
        assert_ok(kg_problem_parse(text, &again));
        for (int operand = 0; operand < KG_OPERANDS; operand++) {
            const kg_tensor *first = &problem.tensors[operand], *second = &again.tensors[operand];
            if (first->present != second->present || first->dtype != second->dtype ||
                memcmp(first->shape, second->shape, sizeof first->shape) != 0 ||
                memcmp(first->strides, second->strides, sizeof first->strides) != 0)
                fail_because("%s changes %s", text, kg_operand_names[operand]);
        }
        assert_true(problem.alpha == again.alpha && problem.beta == again.beta);
        assert_true(problem.align == again.align && problem.activation == again.activation);
        assert_memory_equal(problem.conv.pad_after, again.conv.pad_after,
                            sizeof again.conv.pad_after);
        free(text);
    }
}

static void overlap_check_is_exact(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        kg_tensor tensor = {.rank = 3};
        for (int axis = 0; axis < tensor.rank; axis++) {
            tensor.shape[axis] = kg_random_between(&seed, 1, 5);
            tensor.strides[axis] = kg_random_between(&seed, 0, 20);
        }
        bool seen[256] = {false}, overlaps = false;
        for (int64_t element = 0; element < kg_tensor_elements(&tensor); element++) {
            int64_t offset = 0;
            for (int64_t axis = 0, rest = element; axis < tensor.rank; rest /= tensor.shape[axis++])
                offset += rest % tensor.shape[axis] * tensor.strides[axis];
            overlaps |= seen[offset];
            seen[offset] = true;
        }
        assert_int_equal(kg_tensor_check_distinct(&tensor, "x"), overlaps ? KGEN_INVALID : KGEN_OK);
    }
}

/* An order-free digest of which input element goes to which output element. */
static uint64_t digest_of_moves(const kg_tensor *a, const kg_tensor *out, const int perm[]) {
    uint64_t digest = 0;
    for (int64_t element = 0; element < kg_tensor_elements(out); element++) {
        uint64_t move = 0;
        for (int64_t axis = 0, rest = element; axis < out->rank; rest /= out->shape[axis++])
            move += rest % out->shape[axis] * (out->strides[axis] + (a->strides[perm[axis]] << 32));
        digest += kg_random(&move);
    }
    return digest;
}

static void merging_axes_keeps_a_transpose(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < sweep_length(300); round++) {
        cJSON *json = random_problem_json(&seed, KG_TRANSPOSE, ~0U);
        kg_tensor a = {0}, out = {0};
        int perm[KG_MAX_RANK] = {0};
        assert_ok(kg_json_integers(json, "shape", 0, INT32_MAX, KG_MAX_RANK, a.shape, &a.rank));
        for (; out.rank < a.rank; out.rank++) {
            perm[out.rank] =
                cJSON_GetArrayItem(cJSON_GetObjectItem(json, "perm"), out.rank)->valueint;
            out.shape[out.rank] = a.shape[perm[out.rank]];
        }
        kg_tensor_pack(&a, false);
        kg_tensor_pack(&out, false);
        assert_ok(kg_json_fixed_integers(json, "a_strides", 0, INT32_MAX, a.rank, a.strides));
        assert_ok(kg_json_fixed_integers(json, "out_strides", 0, INT32_MAX, a.rank, out.strides));
        kg_problem problem;
        assert_ok(kg_problem_from_json(json, &problem));
        assert_int_equal(
            digest_of_moves(&a, &out, perm),
            digest_of_moves(&problem.tensors[KG_A], &problem.tensors[KG_OUT], problem.perm));
        cJSON_Delete(json);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_key),
        cmocka_unit_test(equal_work_shares_a_key),
        cmocka_unit_test(canonical_text_reads_back_the_same),
        cmocka_unit_test(overlap_check_is_exact),
        cmocka_unit_test(merging_axes_keeps_a_transpose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
