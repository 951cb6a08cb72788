/* Devices, handles, limits and injected faults. */
#include "tests/sim/checks/harness.h"

#include <stdlib.h>
#include <string.h>

extern const char sim_template_body[];

static void *counting_kernel(void) {
    return compile_probe(sim_template_body, "#define BODY atomicAdd(out, gridDim.y * blockDim.x)");
}

static sim_status launch(int device, void *function, unsigned grid_y, unsigned threads,
                         unsigned shared_bytes, void *stream) {
    return sim_queue_launch(device, function, (unsigned[]){1, grid_y, 1},
                            (unsigned[]){threads, 1, 1}, shared_bytes, stream,
                            (void *[]){addresses});
}

static uint32_t take_count(void) {
    uint32_t count;
    assert_int_equal(sim_copy(0, (uint64_t)&count, SIM_HOST, addresses[0], SIM_DEVICE, 4, NULL), 0);
    assert_int_equal(sim_fill(0, addresses[0], 0, 4, NULL), SIM_OK);
    return count;
}

static void visible_devices_are_renumbered(void **state) {
    sim_description first, second;
    assert_int_equal(sim_describe(0, &first), SIM_OK);
    assert_int_equal(sim_describe(1, &second), SIM_OK);
    assert_int_equal(first.physical, 2);
    assert_int_equal(second.physical, 0);
    assert_memory_not_equal(first.uuid, second.uuid, sizeof first.uuid);
    assert_non_null(strstr(first.name, "simulated"));
    assert_int_equal(sim_describe(2, &first), SIM_INVALID_DEVICE);
}

static void launch_limits(void **state) {
    void *function = counting_kernel();
    take_count();
    assert_int_equal(launch(0, function, 3, 5, 0, NULL), SIM_OK);
    assert_int_equal(take_count(), 15 * 15);
    assert_int_equal(launch(0, function, 65536, 1, 0, NULL), SIM_INVALID_VALUE);
    assert_int_equal(launch(0, function, 0, 1, 0, NULL), SIM_INVALID_VALUE);
    assert_int_equal(launch(0, function, 1, 257, 0, NULL), SIM_INVALID_VALUE);
    assert_int_equal(launch(0, function, 1, 1, 65536, NULL), model->nvidia ? SIM_INVALID_VALUE : 0);
    assert_int_equal(sim_allow_shared(function, 65536), SIM_OK);
    assert_int_equal(launch(0, function, 1, 1, 65536, NULL), SIM_OK);
    assert_int_equal(sim_allow_shared(function, 228 * 1024), SIM_INVALID_VALUE);
}

static void another_devices_things(void **state) {
    void *function = counting_kernel(), *stream;
    assert_int_equal(sim_create(1, SIM_STREAM, &stream), SIM_OK);
    assert_int_equal(launch(1, function, 1, 1, 0, NULL), SIM_INVALID_HANDLE);
    assert_int_equal(launch(0, function, 1, 1, 0, stream), SIM_INVALID_HANDLE);
    assert_int_equal(sim_fill(1, addresses[0], 0, 4, NULL), SIM_INVALID_VALUE);
    uint64_t own = addresses[0];
    assert_int_equal(sim_allocate(1, 4, &addresses[0]), SIM_OK);
    assert_int_equal(launch(0, function, 1, 1, 0, NULL), SIM_OK);
    addresses[0] = own;
    assert_int_equal(sim_synchronise(0), SIM_ILLEGAL_ADDRESS);
    assert_int_equal(launch(0, function, 1, 1, 0, NULL), SIM_ILLEGAL_ADDRESS);
    assert_int_equal(sim_synchronise(1), SIM_OK);
    sim_clear_faults();
}

static void huge_allocations_are_sparse(void **state) {
    uint64_t own = addresses[0], huge;
    size_t bytes = (size_t)12 << 30;
    assert_int_equal(sim_allocate(0, bytes, &huge), SIM_OK);
    addresses[0] = huge + bytes - 4;
    assert_int_equal(launch(0, counting_kernel(), 1, 2, 0, NULL), SIM_OK);
    assert_int_equal(take_count(), 4);
    addresses[0] = own;
    assert_int_equal(sim_free(0, huge), SIM_OK);
    assert_int_equal(sim_allocate(0, (size_t)1 << 40, &huge), SIM_OUT_OF_MEMORY);
}

static float time_of(void *function, unsigned blocks) {
    void *start = NULL, *stop = NULL;
    float milliseconds;
    assert_false(sim_create(0, SIM_EVENT, &start) || sim_create(0, SIM_EVENT, &stop) ||
                 sim_record(0, start, NULL) || launch(0, function, blocks, 64, 0, NULL) ||
                 sim_record(0, stop, NULL));
    assert_int_equal(sim_elapsed(start, stop, &milliseconds), SIM_OK);
    return milliseconds;
}

static void events_count_operations(void **state) {
    void *function = counting_kernel();
    float once = time_of(function, 4);
    assert_true(time_of(function, 4) == once);
    assert_true(time_of(function, 8) > once);
}

static void graphs_replay_launches(void **state) {
    void *function = counting_kernel(), *stream, *graph;
    take_count();
    assert_int_equal(sim_create(0, SIM_STREAM, &stream), SIM_OK);
    assert_int_equal(sim_begin_capture(stream), SIM_OK);
    assert_int_equal(launch(0, function, 1, 1, 0, stream), SIM_OK);
    assert_int_equal(sim_wait_for_stream(0, stream), SIM_CAPTURE_UNSUPPORTED);
    assert_int_equal(sim_end_capture(stream, &graph), SIM_OK);
    assert_int_equal(take_count(), 0);
    assert_false(sim_launch_graph(0, graph, stream) || sim_launch_graph(0, graph, NULL));
    assert_int_equal(take_count(), 2);
}

static void injected_faults(void **state) {
    void *function = counting_kernel();
    take_count();
    setenv("KGEN_SIM_FAULT", "skip", true);
    assert_int_equal(launch(0, function, 1, 1, 0, NULL), SIM_OK);
    assert_int_equal(take_count(), 0);
    setenv("KGEN_SIM_FAULT", "lost@1000000", true);
    assert_int_equal(launch(0, function, 1, 1, 0, NULL), SIM_OK);
    assert_int_equal(take_count(), 1);
    setenv("KGEN_SIM_FAULT", "lost", true);
    assert_int_equal(launch(0, function, 1, 1, 0, NULL), SIM_OK);
    assert_int_equal(sim_synchronise(0), SIM_LAUNCH_FAILED);
    unsetenv("KGEN_SIM_FAULT");
    sim_clear_faults();
}

int main(void) {
    setenv("KGEN_SIM_DEVICES", "3", true);
    setenv("HIP_VISIBLE_DEVICES", "2,0", true);
    setenv("CUDA_VISIBLE_DEVICES", "2,0", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(visible_devices_are_renumbered),
        cmocka_unit_test(launch_limits),
        cmocka_unit_test(another_devices_things),
        cmocka_unit_test(huge_allocations_are_sparse),
        cmocka_unit_test(events_count_operations),
        cmocka_unit_test(graphs_replay_launches),
        cmocka_unit_test(injected_faults),
    };
    return cmocka_run_group_tests(tests, open_simulated_gpu, NULL);
}
