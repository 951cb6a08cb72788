/* Streams, events, launches and graphs. */
#include "tests/sim/runtime/objects.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An operation counts as about what simulating it takes, so that a loop which repeats a kernel for
 * some milliseconds ends about as soon as it would on hardware. */
static const double milliseconds_per_operation = 1e-5;
enum { OPERATIONS_PER_LAUNCH = 1000 };

typedef struct {
    void *function;
    sim_launch launch;
} queued_launch;

typedef struct {
    sim_object object;
    char *launches; /* of queued_launch, packed, since malloc does not align them */
    int count, capacity;
} graph_record;

typedef struct {
    sim_object object;
    graph_record *capture; /* of a stream */
    bool recorded;         /* of an event */
    int64_t operations;
} marker;

sim_counters sim_take_counters(void) {
    SIM_LOCK();
    sim_counters counters = sim.counters;
    sim.counters = (sim_counters){0};
    return counters;
}

sim_status sim_create(int device, sim_kind kind, void **handle) {
    SIM_LOCK();
    SIM_TRY(sim_check_device(device));
    if (!handle)
        return SIM_INVALID_VALUE;
    *handle = sim_new_object(kind, device, sizeof(marker));
    return SIM_OK;
}

/* The handles 0, 1 and 2 are the default streams. */
static sim_status find_stream(int device, void *handle, marker **stream) {
    SIM_TRY(sim_check_device(device));
    *stream = sim_object_of(SIM_STREAM, handle);
    if ((uintptr_t)handle > 2 && (!*stream || (*stream)->object.device != device))
        return sim_refuse(SIM_INVALID_HANDLE, "the stream is not one of the current device");
    return SIM_OK;
}

sim_status sim_check_stream(int device, void *stream) {
    marker *found;
    SIM_TRY(find_stream(device, stream, &found));
    return found && found->capture ? SIM_CAPTURE_UNSUPPORTED : SIM_OK;
}

sim_status sim_wait_for_stream(int device, void *stream) {
    SIM_LOCK();
    const sim_object *found = sim_object_of(SIM_STREAM, stream);
    return sim_check_stream(found ? found->device : device, stream);
}

sim_status sim_record(int device, void *event, void *stream) {
    SIM_LOCK();
    SIM_TRY(sim_check_stream(device, stream));
    marker *found = sim_object_of(SIM_EVENT, event);
    if (!found || found->object.device != device)
        return sim_refuse(SIM_INVALID_HANDLE, "the event is not one of the current device");
    found->recorded = true;
    found->operations = sim_devices[device].operations;
    return SIM_OK;
}

sim_status sim_wait_for_event(void *event) {
    SIM_LOCK();
    const sim_object *found = sim_object_of(SIM_EVENT, event);
    return found ? sim_check_device(found->device) : SIM_INVALID_HANDLE;
}

sim_status sim_elapsed(void *start, void *stop, float *milliseconds) {
    SIM_LOCK();
    const marker *first = sim_object_of(SIM_EVENT, start), *last = sim_object_of(SIM_EVENT, stop);
    if (!first || !last || !first->recorded || !last->recorded ||
        first->object.device != last->object.device)
        return SIM_INVALID_HANDLE;
    *milliseconds = (float)((last->operations - first->operations) * milliseconds_per_operation);
    return sim_check_device(first->object.device);
}

/* KGEN_SIM_FAULT is KIND or KIND@N; see docs/simulator.md. */
static bool injects(const char *kind, int64_t launch_number) {
    const char *setting = getenv("KGEN_SIM_FAULT"), *token = getenv("KGEN_SIM_FAULT_ONCE");
    size_t length = strlen(kind);
    if (!setting || strncmp(setting, kind, length))
        return false;
    int64_t due = setting[length] == '@' ? strtol(setting + length + 1, NULL, 10) : 1;
    return launch_number >= due && (!token || unlink(token) == 0);
}

static sim_status run(sim_launch *launch) {
    static int64_t number;
    number++;
    if (injects("crash", number))
        raise(SIGKILL);
    if (injects("hang", number))
        for (;;)
            pause();
    if (injects("lost", number))
        return sim_refuse(SIM_LAUNCH_FAILED, "the device is lost, as KGEN_SIM_FAULT asks");
    int64_t before = sim.counters.operations;
    sim_status status = injects("skip", number) ? SIM_OK : sim_run(launch);
    sim_devices[launch->device].operations +=
        OPERATIONS_PER_LAUNCH + sim.counters.operations - before;
    return status;
}

static sim_status check_limits(const sim_function_record *function, const unsigned grid[3],
                               const unsigned block[3], unsigned shared_bytes) {
    bool nvidia = sim_devices[function->object.device].description.model->nvidia;
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (!grid[axis] || grid[axis] > (axis ? 65535U : INT32_MAX) ||
            (!nvidia && (uint64_t)grid[axis] * block[axis] > UINT32_MAX))
            return sim_refuse(SIM_INVALID_VALUE, "axis %d of a grid cannot have %u blocks of %u",
                              axis, grid[axis], block[axis]);
        threads *= block[axis] <= (nvidia && axis == 2 ? 64 : SIM_MAX_THREADS) ? block[axis] : 0;
    }
    if (!threads || threads > SIM_MAX_THREADS || (int)threads > function->limits.max_threads)
        return sim_refuse(SIM_INVALID_VALUE, "%s cannot have a block of %u x %u x %u threads",
                          function->name, block[0], block[1], block[2]);
    if (shared_bytes > (unsigned)function->limits.max_dynamic_shared)
        return sim_refuse(SIM_INVALID_VALUE,
                          "%s may have %d bytes of dynamic shared memory, not %u", function->name,
                          function->limits.max_dynamic_shared, shared_bytes);
    return SIM_OK;
}

static void append(graph_record *graph, const void *queued) {
    graph->launches =
        sim_grow(graph->launches, graph->count, &graph->capacity, sizeof(queued_launch));
    memcpy(graph->launches + graph->count++ * sizeof(queued_launch), queued, sizeof(queued_launch));
}

sim_status sim_queue_launch(int device, void *function, const unsigned grid[3],
                            const unsigned block[3], unsigned shared_bytes, void *stream,
                            void **parameters) {
    SIM_LOCK();
    marker *queue;
    SIM_TRY(find_stream(device, stream, &queue));
    const sim_function_record *found = sim_object_of(SIM_FUNCTION, function);
    if (!found || found->object.device != device)
        return sim_refuse(SIM_INVALID_HANDLE, "the function is not loaded on the current device");
    SIM_TRY(check_limits(found, grid, block, shared_bytes));
    if (found->parameter_count && !parameters)
        return sim_refuse(SIM_INVALID_VALUE, "only kernelParams is simulated");
    queued_launch queued = {function,
                            {sim_devices[device].description.model,
                             device,
                             found->name,
                             found->module->source_file,
                             found->entry,
                             found->module->sites,
                             {grid[0], grid[1], grid[2]},
                             {block[0], block[1], block[2]},
                             found->limits.static_shared + shared_bytes}};
    for (int i = 0; i < found->parameter_count; i++)
        memcpy(queued.launch.parameters + found->parameters[i].offset, parameters[i],
               found->parameters[i].bytes);
    if (queue && queue->capture)
        append(queue->capture, &queued);
    else
        sim_devices[device].fault = run(&queued.launch);
    return SIM_OK;
}

static void release_graph(sim_object *object) {
    free(((graph_record *)object)->launches);
}

static graph_record *new_graph(int device) {
    graph_record *graph = sim_new_object(SIM_GRAPH, device, sizeof *graph);
    graph->object.release = release_graph;
    return graph;
}

sim_status sim_begin_capture(void *stream) {
    SIM_LOCK();
    marker *found = sim_object_of(SIM_STREAM, stream);
    if (!found || found->capture)
        return SIM_CAPTURE_UNSUPPORTED;
    found->capture = new_graph(found->object.device);
    return SIM_OK;
}

sim_status sim_end_capture(void *stream, void **graph) {
    SIM_LOCK();
    marker *found = sim_object_of(SIM_STREAM, stream);
    if (!found || !found->capture)
        return SIM_INVALID_VALUE;
    *graph = found->capture;
    found->capture = NULL;
    return SIM_OK;
}

sim_status sim_copy_graph(void *graph, void **copy) {
    SIM_LOCK();
    const graph_record *found = sim_object_of(SIM_GRAPH, graph);
    if (!found)
        return SIM_INVALID_VALUE;
    *copy = new_graph(found->object.device);
    for (int i = 0; i < found->count; i++)
        append(*copy, found->launches + i * sizeof(queued_launch));
    return SIM_OK;
}

sim_status sim_launch_graph(int device, void *graph, void *stream) {
    SIM_LOCK();
    SIM_TRY(sim_check_stream(device, stream));
    const graph_record *found = sim_object_of(SIM_GRAPH, graph);
    if (!found || found->object.device != device)
        return SIM_INVALID_VALUE;
    for (int i = 0; i < found->count && !sim_devices[device].fault; i++) {
        queued_launch queued;
        memcpy(&queued, found->launches + i * sizeof queued, sizeof queued);
        const sim_function_record *function = sim_object_of(SIM_FUNCTION, queued.function);
        sim_devices[device].fault =
            function && function->entry == queued.launch.entry
                ? run(&queued.launch)
                : sim_refuse(SIM_ILLEGAL_ADDRESS, "a graph runs code that was unloaded");
    }
    return SIM_OK;
}
