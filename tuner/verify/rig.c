#include "tuner/rig.h"

#include "core/util.h"
#include "device/host.h"
#include "tuner/verify/number.h"
#include "tuner/verify/oracle.h"

#include <stdlib.h>
#include <string.h>

/* Copies of the operands, so many that each has left the caches when its turn comes again. */
typedef struct {
    char *memory;
    int64_t count, set_bytes, turn;
    int64_t places[KG_OPERANDS]; /* in one set; -1 for an operand that is too large to copy */
} rotation;

struct kg_rig {
    kg_device *device;
    kg_problem problem;
    kg_buffer buffers[KG_OPERANDS], workspace;
    kg_oracle oracles[KG_PASSES];
    bool for_peers, cold;
    rotation copies;
};

/* What is being verified: an executable, or else a runner. */
typedef struct {
    const kg_executable *executable;
    kg_rig_runner run;
    void *context;
} subject;

/* The host holds a GPU's results too, and a fifth of its memory is left to everyone else. */
static kgen_status check_room(kg_device *device, double bytes, double host_bytes,
                              const char *what) {
    size_t available;
    KG_TRY(kg_device_available_memory(device, &available));
    double host_room = 0.8 * (double)kg_host_available_memory();
    bool on_device = bytes > (double)available;
    if (!on_device && host_bytes <= host_room)
        return KGEN_OK;
    return kg_fail(KGEN_NO_MEMORY, "%s would take %.0f MiB, and the %s has %.0f MiB free", what,
                   (on_device ? bytes : host_bytes) / 0x1p20, on_device ? "device" : "host",
                   (on_device ? (double)available : host_room) / 0x1p20);
}

static kgen_status allocate_operands(kg_rig *rig) {
    double footprint = 0, touched = 0;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        if (rig->problem.tensors[operand].present) {
            kg_buffer_init(&rig->buffers[operand], rig->device, &rig->problem.tensors[operand],
                           rig->problem.align, operand == KG_OUT);
            footprint += kg_buffer_footprint(&rig->buffers[operand]);
            touched += kg_buffer_touched(&rig->buffers[operand]);
        }
    KG_TRY(check_room(rig->device, footprint, touched, "the operands"));
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        if (rig->problem.tensors[operand].present)
            KG_TRY(kg_buffer_allocate(&rig->buffers[operand]));
    return KGEN_OK;
}

kgen_status kg_rig_open(kg_device *device, const kg_problem *problem, kg_rig **rig) {
    kg_rig *made = calloc(1, sizeof *made);
    if (!made)
        return kg_fail_memory();
    made->device = device;
    made->problem = *problem;
    kgen_status status = allocate_operands(made);
    if (status == KGEN_OK)
        *rig = made;
    else
        kg_rig_close(made);
    return status;
}

void kg_rig_close(kg_rig *rig) {
    if (!rig)
        return;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        kg_buffer_free(&rig->buffers[operand]);
    kg_buffer_free(&rig->workspace);
    for (int pass = 0; pass < KG_PASSES; pass++)
        kg_oracle_free(&rig->oracles[pass]);
    if (rig->copies.memory)
        kg_device_free(rig->device, rig->copies.memory, rig->copies.count * rig->copies.set_bytes);
    free(rig);
}

void kg_rig_allow_for_peers(kg_rig *rig) {
    rig->for_peers = true;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        kg_buffer_pad(&rig->buffers[operand]);
}

/* The workspace's memory only grows, and the part in use ends at its guard. */
static kgen_status size_workspace(kg_rig *rig, size_t bytes) {
    kg_tensor tensor = {true, KG_I8, 1, {(int64_t)bytes}, {1}};
    kg_buffer wanted, *held = &rig->workspace;
    kg_buffer_init(&wanted, rig->device, &tensor, KG_WORKSPACE_ALIGN, true);
    if (held->memory && wanted.size <= held->size) {
        held->tensor = tensor;
        held->piece_bytes = wanted.piece_bytes;
        kg_buffer_place(held, KG_PLACE_USUAL);
        return KGEN_OK;
    }
    kg_buffer_free(held);
    KG_TRY(check_room(rig->device, kg_buffer_footprint(&wanted), 0, "the workspace"));
    *held = wanted;
    return kg_buffer_allocate(held);
}

/* Makes the pass's oracle, if need be, and puts its inputs on the device. */
static kgen_status load_inputs(kg_rig *rig, kg_pass pass, float alpha, float beta,
                               kg_placement placement) {
    kg_oracle *oracle = &rig->oracles[pass];
    const kg_problem *made_for = &oracle->inputs.problem;
    bool stale = !oracle->ready || made_for->alpha != alpha || made_for->beta != beta;
    if (stale) {
        kg_oracle_free(oracle);
        KG_TRY(kg_oracle_init(oracle, &rig->problem, pass, alpha, beta));
    }
    for (int operand = 0; operand < KG_OPERANDS; operand++) {
        kg_buffer *buffer = &rig->buffers[operand];
        if (!buffer->memory)
            continue;
        if (stale)
            buffer->holds = NULL;
        kg_buffer_place(buffer, placement);
        if (operand != KG_OUT)
            KG_TRY(kg_buffer_fill(buffer, &oracle->inputs.patterns[operand]));
    }
    return KGEN_OK;
}

/* An executable must take any alpha and beta that share its key. A runner has the problem's. */
static kgen_status load_pass(kg_rig *rig, kg_pass pass, bool vary, kg_placement placement) {
    static const float alphas[KG_PASSES] = {-0.5F, 0.7F}, betas[KG_PASSES] = {0.5F, -1.3F};
    const kg_problem *problem = &rig->problem;
    vary = vary && !kg_dtype_is_integer(problem->tensors[KG_OUT].dtype);
    return load_inputs(rig, pass, vary && problem->alpha != 1 ? alphas[pass] : problem->alpha,
                       vary && problem->beta != 0 ? betas[pass] : problem->beta, placement);
}

static void list_operands(const kg_rig *rig, void *operands[KG_OPERANDS]) {
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        operands[operand] = kg_buffer_pointer(&rig->buffers[operand]);
}

static bool can_run_in_place(const kg_problem *problem) {
    const kg_tensor *out = &problem->tensors[KG_OUT], *c = &problem->tensors[KG_C];
    return c->present && memcmp(c->strides, out->strides, out->rank * sizeof(int64_t)) == 0;
}

/* Runs the subject on the loaded inputs and fetches its result. A second run finds other junk in
 * the workspace and, where that is allowed, has c in the result's place. */
static kgen_status run_once(kg_rig *rig, const subject *s, kg_pass pass, bool second) {
    const kg_inputs *inputs = &rig->oracles[pass].inputs;
    kg_buffer *out = &rig->buffers[KG_OUT];
    void *operands[KG_OPERANDS], *workspace = kg_buffer_pointer(&rig->workspace);
    list_operands(rig, operands);
    if (second && can_run_in_place(&rig->problem)) {
        operands[KG_C] = operands[KG_OUT];
        KG_TRY(kg_buffer_fill(out, &inputs->patterns[KG_C]));
        out->holds = NULL;
    } else {
        KG_TRY(kg_buffer_poison(out, kg_number_poison(out->tensor.dtype)));
    }
    unsigned char junk = second ? 0x47 : 0xff;
    KG_TRY(kg_buffer_poison(&rig->workspace, junk));
    KG_TRY(kg_device_synchronise(rig->device));
    if (s->run)
        KG_TRY(s->run(operands, workspace, s->context));
    else
        KG_TRY(kg_executable_launch(s->executable, operands, inputs->problem.alpha,
                                    inputs->problem.beta, workspace, NULL));
    KG_TRY(kg_device_synchronise(rig->device));
    KG_TRY(kg_buffer_check_guards(&rig->workspace, junk, "the workspace"));
    return kg_buffer_fetch(out);
}

static kgen_status run_pass(kg_rig *rig, const subject *s, kg_pass pass, uint64_t *digest) {
    kg_buffer *out = &rig->buffers[KG_OUT];
    kg_placement strict = pass == KG_EXACT_PASS ? KG_PLACE_LOOSE : KG_PLACE_FLUSH;
    KG_TRY(load_pass(rig, pass, !s->run, rig->for_peers ? KG_PLACE_USUAL : strict));
    KG_TRY(run_once(rig, s, pass, false));
    kgen_status status = kg_oracle_check(&rig->oracles[pass], out);
    if (status != KGEN_OK)
        return kg_fail_within(status, "on %s inputs", pass == KG_EXACT_PASS ? "exact" : "real");
    if (digest)
        *digest = kg_buffer_digest(out);
    return kg_buffer_check_guards(out, kg_number_poison(out->tensor.dtype), "the result");
}

static kgen_status check_inputs_intact(kg_rig *rig) {
    for (int operand = KG_A; operand < KG_OPERANDS; operand++) {
        kg_buffer *buffer = &rig->buffers[operand];
        if (!buffer->memory)
            continue;
        KG_TRY(kg_buffer_fetch(buffer));
        if (kg_buffer_mismatch(buffer, kg_nest_of(&buffer->tensor), buffer->holds, 0) >= 0)
            return kg_fail(KGEN_WRONG_RESULT, "the kernel wrote to its input %s",
                           kg_operand_names[operand]);
    }
    return KGEN_OK;
}

static kgen_status run_passes(kg_rig *rig, const subject *s) {
    uint64_t digest;
    if (!rig->for_peers || rig->problem.op != KG_TRANSPOSE)
        KG_TRY(run_pass(rig, s, KG_EXACT_PASS, NULL));
    KG_TRY(run_pass(rig, s, KG_REAL_PASS, &digest));
    if (rig->for_peers)
        return check_inputs_intact(rig);
    KG_TRY(run_once(rig, s, KG_REAL_PASS, true));
    if (kg_buffer_digest(&rig->buffers[KG_OUT]) != digest)
        return kg_fail(KGEN_WRONG_RESULT, "a second run%s gave other bits",
                       can_run_in_place(&rig->problem) ? ", with the result in place of c," : "");
    return check_inputs_intact(rig);
}

static kgen_status verify(kg_rig *rig, const subject *s, size_t workspace_bytes) {
    KG_TRY(size_workspace(rig, workspace_bytes));
    kgen_status status = run_passes(rig, s);
    /* A wrong kernel may have written anywhere. */
    for (int operand = 0; status != KGEN_OK && operand < KG_OPERANDS; operand++)
        rig->buffers[operand].holds = NULL;
    return status;
}

kgen_status kg_rig_verify(kg_rig *rig, const kg_executable *executable, size_t workspace_bytes) {
    return verify(rig, &(subject){.executable = executable}, workspace_bytes);
}

kgen_status kg_rig_verify_runner(kg_rig *rig, kg_rig_runner run, void *context,
                                 size_t workspace_bytes) {
    return verify(rig, &(subject){.run = run, .context = context}, workspace_bytes);
}

kgen_status kg_rig_operands(kg_rig *rig, void *operands[KG_OPERANDS]) {
    bool first_use = !rig->oracles[KG_REAL_PASS].ready;
    KG_TRY(load_pass(rig, KG_REAL_PASS, true, KG_PLACE_USUAL));
    if (first_use) /* so that no launch pays for page faults */
        KG_TRY(kg_buffer_poison(&rig->buffers[KG_OUT], 0));
    list_operands(rig, operands);
    return kg_device_synchronise(rig->device);
}

void kg_rig_set_cold(kg_rig *rig, bool cold) {
    rig->cold = cold;
}

static rotation plan_copies(const kg_target *target, const kg_problem *problem) {
    const int64_t *caches = target->cache_bytes;
    int64_t flush = 2 * kg_max(kg_max(caches[1], caches[2]), 16 << 20);
    rotation copies = {0};
    for (int operand = 0; operand < KG_OPERANDS; operand++) {
        const kg_tensor *tensor = &problem->tensors[operand];
        int64_t bytes = tensor->present ? kg_tensor_bytes(tensor) : 0;
        bool copied = bytes > 0 && bytes < flush;
        copies.places[operand] = copied ? copies.set_bytes : -1;
        if (copied)
            copies.set_bytes += kg_round_up(bytes, kg_max(problem->align, 256));
    }
    copies.count = copies.set_bytes ? kg_ceil_div(flush, copies.set_bytes) + 1 : 0;
    return copies;
}

int64_t kg_rig_cold_bytes(const kg_target *target, const kg_problem *problem) {
    rotation copies = plan_copies(target, problem);
    return copies.count * copies.set_bytes;
}

static kgen_status make_copies(kg_rig *rig, void *const operands[KG_OPERANDS]) {
    rotation copies = plan_copies(kg_device_target(rig->device), &rig->problem);
    int64_t total = copies.count * copies.set_bytes;
    if (total == 0)
        return KGEN_OK;
    KG_TRY(check_room(rig->device, (double)total, 0, "copies for cold-cache timing"));
    void *memory;
    KG_TRY(kg_device_allocate(rig->device, total, &memory));
    copies.memory = memory;
    rig->copies = copies;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        if (copies.places[operand] >= 0)
            KG_TRY(kg_device_copy(rig->device, copies.memory + copies.places[operand],
                                  operands[operand],
                                  kg_tensor_bytes(&rig->problem.tensors[operand])));
    for (int64_t done = copies.set_bytes; done < total; done *= 2)
        KG_TRY(kg_device_copy(rig->device, copies.memory + done, copies.memory,
                              kg_min(done, total - done)));
    return KGEN_OK;
}

/* Sets are taken a large prime apart, so that no prefetcher runs on into the next. */
static void rotate(rotation *copies, void *operands[KG_OPERANDS]) {
    copies->turn = (copies->turn + 15485863) % copies->count;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        if (copies->places[operand] >= 0)
            operands[operand] =
                copies->memory + copies->turn * copies->set_bytes + copies->places[operand];
}

kgen_status kg_rig_prepare(kg_rig *rig, size_t workspace_bytes) {
    void *operands[KG_OPERANDS];
    KG_TRY(kg_rig_operands(rig, operands));
    int64_t held = rig->workspace.size;
    KG_TRY(size_workspace(rig, workspace_bytes));
    if (rig->workspace.size != held)
        KG_TRY(kg_buffer_poison(&rig->workspace, 0));
    if (rig->cold && !rig->copies.memory)
        KG_TRY(make_copies(rig, operands));
    return KGEN_OK;
}

kgen_status kg_rig_time(kg_rig *rig, const kg_executable *executable, size_t workspace_bytes,
                        int repeats, double *microseconds) {
    KG_TRY(kg_rig_prepare(rig, workspace_bytes));
    void *operands[KG_OPERANDS], *workspace = kg_buffer_pointer(&rig->workspace);
    list_operands(rig, operands);

    KG_TRY(kg_device_timer_start(rig->device));
    for (int i = 0; i < repeats; i++) {
        if (rig->cold && rig->copies.memory)
            rotate(&rig->copies, operands);
        KG_TRY(kg_executable_launch(executable, operands, rig->problem.alpha, rig->problem.beta,
                                    workspace, NULL));
    }
    KG_TRY(kg_device_timer_stop(rig->device, microseconds));
    *microseconds /= repeats;
    return KGEN_OK;
}
