/* Each planted fault is reported, and the same kernel without it is not. */
#include "tests/sim/checks/harness.h"

#include <string.h>

extern const char sim_template_body[];

enum { THREADS = 128, SHARED_BYTES = 16384 };

static void *kernel(const char *body) {
    for (int i = 0; i < BUFFER_BYTES / 4; i++)
        buffers[1].words[i] = i;
    return compile_probe(sim_template_body, "#define BODY %s", body);
}

static sim_counters passes(const char *body) {
    assert_runs(kernel(body), THREADS, SHARED_BYTES);
    return sim_take_counters();
}

static void fails(const char *body, const char *words) {
    assert_faults(kernel(body), THREADS, SHARED_BYTES, words);
}

static void assert_reversed(void) {
    for (int t = 0; t < THREADS; t++)
        assert_int_equal(buffers[0].words[t], THREADS - 1 - t);
}

static void missing_barrier(void **state) {
    passes("shared[t] = a[t]; __syncthreads(); out[t] = shared[127 - t]");
    assert_reversed();
    fails("shared[t] = a[t]; out[t] = shared[127 - t]", "never written");
    fails("shared[t] = a[t]; if (t >= 64) out[t] = shared[127 - t]", "race: byte 252 is read");
    fails("shared[t] = 0; __syncthreads(); out[t] = shared[127 - t]; shared[t] = 1", "race");
    fails("shared[t / 2] = t", "race: byte 0 is written");
    passes("((short *)shared)[t] = t; __syncthreads(); out[t] = shared[t / 2]");
    assert_int_equal(buffers[0].words[3], 0x00030002);
}

static void divergent_barrier(void **state) {
    fails("if (t % 2) __syncthreads(); else { out[t] = 1; __syncthreads(); }", "divergent");
    passes("if (t >= 64) return; shared[t] = t; __syncthreads(); out[t] = shared[63 - t]");
}

static void out_of_bounds(void **state) {
    passes("out[t] = a[16256 + t]");
    fails("out[t] = a[16257 + t]", "4 bytes at offset 65536 of an allocation of 65536");
    fails("out[(int)t - 1] = 0", "offset -4");
    fails("out[t] = *(unsigned *)(size_t)a[1024]", "no memory of this device");
    fails("shared[4096 - t] = 0", "out-of-bounds shared store");
    if (!model->nvidia) {
        passes("((quad *)out)[t] = buffer_load(describe(a, 32), 0, 16, 0)");
        fails("((quad *)out)[t] = buffer_load(describe(a, 32), 0, 32, 0)", "the scalar offset");
    }
}

static void vectors_are_seen_whole(void **state) {
    sim_counters counters = passes("uint4 v = ((uint4 *)a)[t]; out[t] = v.x + v.w");
    assert_int_equal(counters.all.global_loads[4], THREADS);
    assert_int_equal(counters.all.global_loads[2], 0);
    assert_int_equal(counters.all.global_stores[2], THREADS);
    counters = passes("struct __align__(16) four { unsigned at[4]; };"
                      "auto pick = [](four v, int i) { return v.at[i]; };"
                      "out[t] = pick(((four *)a)[t], t % 4)");
    assert_int_equal(counters.all.global_loads[4], THREADS);
    assert_int_equal(buffers[0].words[5], 21);
    const char *misaligned = "uint4 v = ((uint4 *)(a + 1))[t]; out[t] = v.x";
    if (model->nvidia)
        fails(misaligned, "misaligned");
    else
        passes(misaligned);
}

static void bank_conflicts(void **state) {
    assert_int_equal(passes("shared[t] = t").all.bank_conflicts, 0);
    assert_int_equal(passes("shared[32 * t] = t").all.bank_conflicts, THREADS / 32 * 31);
    assert_int_equal(passes("((quad *)shared)[2 * t] = t").all.bank_conflicts, THREADS / 8);
    assert_int_equal(passes("((quad *)shared)[t] = t; __syncthreads(); "
                            "((quad *)out)[t] = ((quad *)shared)[t] + shared[0]")
                         .all.bank_conflicts,
                     0);
    /* Lanes 0 to 3 and 20 to 23 want the same banks, and share a phase only on AMD. */
    assert_int_equal(passes("((quad *)shared)[t] = t; __syncthreads(); ((quad *)out)[t] = "
                            "((quad *)shared)[t ^ (t & 16) / 4]")
                         .all.bank_conflicts,
                     model->nvidia ? 0 : THREADS / 8);
}

static void missing_wait_for_cp_async(void) {
#define COPY                                                                                    \
    "asm(\"cp.async.ca.shared.global [%0], [%1], 4;\" ::\"r\"(LDS(shared + t)), \"l\"(a + t));" \
    "asm(\"cp.async.commit_group;\");"
#define USE "__syncthreads(); out[t] = shared[127 - t]"
    passes(COPY "asm(\"cp.async.wait_group 0;\");" USE);
    assert_reversed();
    fails(COPY USE, "has not been waited for");
    fails(COPY "asm(\"cp.async.wait_group 1;\");" USE, "has not been waited for");
    passes("asm(\"cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;\" "
           "::\"r\"(LDS(shared + 4 * t)), \"l\"(a + 4), \"r\"(8)); "
           "((quad *)out)[t] = ((quad *)shared)[t]");
    assert_memory_equal(buffers[0].words, ((uint32_t[]){4, 5, 0, 0}), 16);
}

static void missing_wait_for_lds_load(void) {
#define LOAD "buffer_load_lds(describe(a, 512), LDS(shared + t / 64 * 64), 4, 4 * t, 0, 0, 0);"
    passes(LOAD "__builtin_amdgcn_s_waitcnt(0x0f70);" USE);
    assert_reversed();
    passes(LOAD "asm(\"s_waitcnt vmcnt(%0)\" ::\"n\"(0));" USE);
    fails(LOAD USE, "has not been waited for");
    fails(LOAD "__builtin_amdgcn_s_waitcnt(0x0f71);" USE, "has not been waited for");
}

static void missing_wait(void **state) {
    if (model->nvidia)
        missing_wait_for_cp_async();
    else if (model->generation == 9)
        missing_wait_for_lds_load();
    if (!model->nvidia)
        fails("shared[t] = t; __builtin_amdgcn_s_barrier(); out[t] = shared[127 - t]", "fence");
}

/* These pointers are 4 and 16 bytes long on the GPU, and 8 on the host. */
static void amd_pointers_in_memory(void) {
    passes(
        "struct { __attribute__((address_space(3))) unsigned *local; unsigned add;"
        "         __amdgpu_buffer_rsrc_t buffer; } pair[2], copy[2];"
        "for (int i = 0; i < 2; i++) {"
        "  pair[i].local = (decltype(pair->local))(shared + 128 * i + t); pair[i].add = i;"
        "  pair[i].buffer = __builtin_amdgcn_make_buffer_rsrc(a + i, 0, 512, describe(a, 0).w); }"
        "__builtin_memcpy(copy, pair, sizeof pair); auto &own = copy[t % 2];"
        "*own.local = __builtin_amdgcn_raw_buffer_load_b32(own.buffer, 4 * t, 0, 0);"
        "out[t] = *(unsigned *)own.local + own.add + shared[t % 2 * 128 + t]");
    for (int t = 0; t < THREADS; t++)
        assert_int_equal(buffers[0].words[t], 2 * t + 3 * (t % 2));
}

static void pointers_in_memory(void **state) {
    passes("unsigned local, *places[3] = {&local, shared + t, out + 128 + t};"
           "*places[t % 3] = 127 - t; out[t] = *places[a[t] % 3]");
    assert_reversed();
    if (!model->nvidia)
        amd_pointers_in_memory();
}

static void unknown_instruction(void **state) {
    assert_null(kernel("asm(\"frobnicate.b32 %0;\" ::\"n\"(1))"));
    assert_non_null(strstr(compile_log, "'frobnicate.b32' is unknown"));
    if (model->generation == 80) {
        assert_null(kernel("asm(\"wgmma.fence.sync.aligned;\")"));
        assert_non_null(strstr(compile_log, "does not exist on this target"));
    }
}

static void lane_instructions(void **state) {
    if (model->nvidia) {
        passes(
            "out[t] = __shfl_xor_sync(~0U, t, 5); out[128] = __byte_perm(0x33221100, 0x77665544, "
            "0x4703); out[129] = __funnelshift_r(0x33221100, 0x77665544, 8)");
    } else {
        passes(
            "out[t] = __shfl_xor(t, 5); out[128] = __builtin_amdgcn_perm(0x77665544, 0x33221100, "
            "0x04070003); out[129] = __builtin_amdgcn_alignbyte(0x77665544, 0x33221100, 1); "
            "((quad *)out)[64] = buffer_load(describe(a, 24), 16, 0, 0)");
        assert_memory_equal(buffers[0].words + 256, ((uint32_t[]){4, 5, 0, 0}), 16);
    }
    for (int t = 0; t < THREADS; t++)
        assert_int_equal(buffers[0].words[t], t ^ 5);
    assert_int_equal(buffers[0].words[128], 0x44770033);
    assert_int_equal(buffers[0].words[129], 0x44332211);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_barrier),     cmocka_unit_test(divergent_barrier),
        cmocka_unit_test(out_of_bounds),       cmocka_unit_test(vectors_are_seen_whole),
        cmocka_unit_test(bank_conflicts),      cmocka_unit_test(missing_wait),
        cmocka_unit_test(unknown_instruction), cmocka_unit_test(lane_instructions),
        cmocka_unit_test(pointers_in_memory),
    };
    return cmocka_run_group_tests(tests, open_simulated_gpu, NULL);
}
