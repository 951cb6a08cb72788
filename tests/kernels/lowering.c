/* Interprets contractions point by point, so that a fault here is in a view and in no template. */
#include "kernels/kernels.h"
#include "tests/support/support.h"
#include "tuner/rig.h"

typedef struct {
    kg_contraction contraction;
    void *const *operands;
    int64_t coordinates[KG_MAX_AXES];
} interpreter;

static int64_t evaluate(const interpreter *at, const kg_affine *affine) {
    int64_t value = affine->base;
    for (int axis = 0; axis < at->contraction.axis_count; axis++)
        value += affine->steps[axis] * at->coordinates[axis];
    return value;
}

/* NULL where the view is absent or out of its bounds. */
static float *element(const interpreter *at, kg_operand operand) {
    const kg_view *view = &at->contraction.views[operand];
    for (int i = 0; i < view->bound_count; i++) {
        int64_t position = evaluate(at, &view->bounds[i].position);
        if (position < 0 || position >= view->bounds[i].limit)
            return NULL;
    }
    if (!view->present)
        return NULL;
    int64_t offset = evaluate(at, &view->offset);
    assert_in_range(offset, 0, view->span - 1);
    return (float *)at->operands[view->operand] + offset;
}

static double value_of(const interpreter *at, kg_operand operand) {
    const float *place = element(at, operand);
    return place ? *place : 0;
}

/* Steps through the k axes, or through the others; false once they are back at zero. */
static bool advance(interpreter *at, bool along_k) {
    for (int axis = 0; axis < at->contraction.axis_count; axis++) {
        if ((at->contraction.axes[axis].index == KG_K) != along_k)
            continue;
        if (++at->coordinates[axis] < at->contraction.axes[axis].extent)
            return true;
        at->coordinates[axis] = 0;
    }
    return false;
}

static void interpret(interpreter *at) {
    do {
        double sum = 0;
        for (bool more = kg_contraction_extent(&at->contraction, KG_K) > 0; more;
             more = advance(at, true))
            sum += value_of(at, KG_A) * value_of(at, KG_B);
        float *out = element(at, KG_OUT);
        if (out)
            *out = (float)(sum + value_of(at, KG_BIAS));
    } while (advance(at, false));
}

static void check_form(const kg_contraction *contraction) {
    for (int axis = 0; axis < contraction->axis_count; axis++) {
        kg_index index = contraction->axes[axis].index;
        assert_true(contraction->axes[axis].extent > 1 ||
                    (index == KG_K && contraction->axes[axis].extent == 0));
        assert_false(index == KG_N && kg_view_uses(&contraction->views[KG_A], axis));
        assert_false(index == KG_M && kg_view_uses(&contraction->views[KG_B], axis));
        assert_false(index == KG_K && kg_view_uses(&contraction->views[KG_OUT], axis));
    }
}

/* Every other contraction is also trimmed, swapped and reordered, which must change nothing. */
static kgen_status run_lowered(void *const operands[KG_OPERANDS], void *workspace, void *problem) {
    (void)workspace;
    static kg_contraction contractions[KG_MAX_CONTRACTIONS];
    int count = kg_lower(problem, contractions);
    for (int i = 0; i < count; i++) {
        interpreter at = {contractions[i], operands, {0}};
        if ((i + at.contraction.axis_count) % 2) {
            kg_contraction_trim(&at.contraction);
            kg_contraction_swap(&at.contraction);
            kg_contraction_order(&at.contraction, KG_K, KG_A);
            kg_contraction_simplify(&at.contraction);
        }
        check_form(&at.contraction);
        interpret(&at);
    }
    return KGEN_OK;
}

static void check_lowering(kg_device *device, kg_problem problem) {
    kg_rig *rig;
    problem.alpha = 1;
    problem.beta = 0;
    problem.activation = KG_NO_ACTIVATION;
    problem.tensors[KG_C].present = false;
    problem.tensors[KG_OUT].dtype = problem.tensors[KG_BIAS].dtype = KG_F32;
    assert_ok(kg_rig_open(device, &problem, &rig));
    if (kg_rig_verify_runner(rig, run_lowered, &problem, 0) != KGEN_OK)
        fail_because("%s: %s", cJSON_PrintUnformatted(kg_problem_to_json(&problem)),
                     kg_error_message());
    kg_rig_close(rig);
}

static void views_match_the_reference(void **state) {
    (void)state;
    kg_device *device;
    uint64_t seed = 4;
    assert_ok(kg_device_open("cpu", 1, &device));
    for (int checked = 0; checked < sweep_length(300);) {
        kg_problem problem = random_problem(&seed, checked % 4 ? KG_CONV : KG_GEMM, 1U << KG_F32);
        if (kg_problem_flops(&problem) < 1e5) {
            check_lowering(device, problem);
            checked++;
        }
    }
    check_lowering(device, problem_of("{'op':'conv','dtype':'f32','input':[2,0,4],"
                                      "'filter':[3,0,2],'bias':true}"));
    check_lowering(device, problem_of("{'op':'conv','dtype':'f32','input':[0,2,4],"
                                      "'filter':[3,2,2],'direction':'backward_weights'}"));
    kg_device_close(device);
}

static double lowered_flops(const kg_problem *problem, int *count) {
    static kg_contraction contractions[KG_MAX_CONTRACTIONS];
    double flops = 0;
    *count = kg_lower(problem, contractions);
    for (int i = 0; i < *count; i++) {
        double product = 2;
        for (int index = 0; index < KG_INDICES; index++)
            product *= (double)kg_contraction_extent(&contractions[i], index);
        flops += product;
    }
    return flops;
}

static void phases_waste_no_work(void **state) {
    (void)state;
    int count;
    kg_problem strided = problem_of(
        "{'op':'conv','dtype':'f32','input':[1,8,56,56],'filter':[8,8,3,3],'stride':[2,2],"
        "'padding':[[1,1],[1,1]],'direction':'backward_data'}");
    assert_true(lowered_flops(&strided, &count) == kg_problem_flops(&strided));
    assert_int_equal(count, 4);

    kg_problem patches = problem_of("{'op':'conv','dtype':'f32','input':[1,3,224,224],"
                                    "'filter':[8,3,32,32],'stride':[32,32],"
                                    "'direction':'backward_data'}");
    assert_true(lowered_flops(&patches, &count) == kg_problem_flops(&patches));
    assert_int_equal(count, 1);
}

static void tuned_kernels_leave_out_taps_that_meet_only_padding(void **state) {
    (void)state;
    static kg_task task;
    for (int i = 0; i < 4; i++) {
        bool generic = i / 2;
        kg_problem problem =
            problem_of("{'op':'conv','dtype':'f32','input':[2,8,1,2],'filter':[8,8,3,5],"
                       "'padding':[[1,1],[2,2]],'direction':'%s'}",
                       i % 2 ? "forward" : "backward_data");
        kg_task_init(&task, &problem, &(kg_target){0}, generic);
        assert_int_equal(kg_contraction_extent(task.contractions, KG_K), generic ? 8 * 15 : 8 * 3);
    }
}

static void plain_products_have_one_axis_per_index(void **state) {
    (void)state;
    static const char *const problems[] = {
        "{'op':'gemm','dtype':'f32','batch':[6],'m':10,'n':8,'k':16,'b_strides':[0,8,1]}",
        "{'op':'conv','dtype':'f32','input':[3,16,4,5],'filter':[8,16,1,1],'layout':'nhwc'}",
    };
    for (int i = 0; i < KG_COUNT(problems); i++) {
        static kg_contraction contractions[KG_MAX_CONTRACTIONS];
        kg_problem problem = problem_of("%s", problems[i]);
        assert_int_equal(kg_lower(&problem, contractions), 1);
        assert_int_equal(contractions[0].axis_count, 3);
        assert_int_equal(kg_contraction_extent(contractions, KG_M), 60);
        assert_int_equal(contractions[0].views[KG_A].bound_count, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_match_the_reference),
        cmocka_unit_test(phases_waste_no_work),
        cmocka_unit_test(tuned_kernels_leave_out_taps_that_meet_only_padding),
        cmocka_unit_test(plain_products_have_one_axis_per_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
