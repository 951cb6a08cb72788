/* `kgen-tune emit`: source, code object and launch plan, with what the compiler says of them. */
#include "tuner/cli/cli.h"

#include "core/paths.h"
#include "kernels/gpu/arch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *source, *code;
} suffixes[] = {[KG_CPU] = {"c", "so"}, [KG_HIP] = {"hip", "co"}, [KG_CUDA] = {"cu", "cubin"}};

typedef struct {
    kg_task task;
    kg_tiling tiling;
    kg_kernel kernel;
    kg_bytes code;
    kg_resources resources;
    int64_t shared_bytes, threads; /* of the GPU launch that needs most */
    kg_occupancy occupancy;
    kg_phrase stem;
} emission;

static kgen_status write_file(const kg_options *options, const emission *made, const char *suffix,
                              const void *data, size_t size) {
    char path[PATH_MAX];
    KG_TRY(kg_path_format(path, "%s/%s.%s", options->out, made->stem.text, suffix));
    KG_TRY(kg_make_parents(path));
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(data, 1, size, file) == size;
    if (file && fclose(file) != 0)
        written = false;
    return written ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot write %s", path);
}

static kgen_status choose_tiling(const kg_tiling *given, emission *made) {
    if (given) {
        made->tiling = *given;
        return kg_tiling_fits(&made->task, given)
                   ? KGEN_OK
                   : kg_fail(KGEN_INVALID, "--config does not fit this problem on %s",
                             made->task.target.arch);
    }
    kg_space space;
    KG_TRY(kg_space_build(&made->task, &space));
    made->tiling = space.candidates[0].tiling;
    kg_space_free(&space);
    return KGEN_OK;
}

static void find_occupancy(emission *made) {
    const kg_plan *plan = &made->kernel.plan;
    for (int i = 0; i < plan->launch_count; i++) {
        const kg_launch *launch = &plan->launches[i];
        int64_t shared = launch->shared_bytes + made->resources.static_shared;
        if (i == 0 || shared > made->shared_bytes) {
            made->shared_bytes = shared;
            made->threads = launch->block[0] * launch->block[1] * launch->block[2];
        }
    }
    made->occupancy = kg_gpu_occupancy(&made->task.target, made->threads, made->resources.registers,
                                       made->shared_bytes);
}

static cJSON *to_json(const emission *made) {
    const kg_target *target = &made->task.target;
    cJSON *json = cJSON_CreateObject();
    bool complete = kg_json_add(json, "problem", kg_problem_to_json(&made->task.problem)) &&
                    kg_json_add_string(json, "target", target->arch) &&
                    kg_json_add(json, "config", kg_tiling_to_json(&made->tiling));
    if (complete && made->kernel.source) {
        kg_phrase source = kg_phrase_of("%s.%s", made->stem.text, suffixes[target->backend].source);
        kg_phrase code = kg_phrase_of("%s.%s", made->stem.text, suffixes[target->backend].code);
        complete = kg_json_add_string(json, "source", source.text) &&
                   kg_json_add_string(json, "code", code.text) &&
                   kg_json_add_string(json, "compiler_options", made->kernel.options);
    }
    if (complete && made->threads > 0)
        complete = kg_json_add_integer(json, "registers", made->resources.registers) &&
                   kg_json_add_integer(json, "shared_bytes", made->shared_bytes) &&
                   kg_json_add_integer(json, "spill_bytes", made->resources.spill_bytes) &&
                   kg_json_add_integer(json, "blocks_per_unit", made->occupancy.blocks) &&
                   kg_json_add_integer(json, "waves_per_unit", made->occupancy.waves) &&
                   kg_json_add_integer(json, "most_waves_per_unit", made->occupancy.most_waves);
    return kg_json_keep_if(
        json, complete && kg_json_add(json, "plan", kg_plan_to_json(&made->kernel.plan)));
}

static kgen_status print_report(const emission *made) {
    char *config;
    KG_TRY(kg_json_finish(kg_tiling_to_json(&made->tiling), &config));
    printf("%s: %s\n  %s\n", made->stem.text, kg_describe_named(&made->task.problem).text,
           made->kernel.source ? kg_describe_config(config).text : "the result is empty: no code");
    free(config);
    if (made->threads > 0)
        printf("  registers %" PRId64 ", shared memory %" PRId64 " B, spills %" PRId64
               " B, occupancy %d of %d waves (limited by %s)\n",
               made->resources.registers, made->shared_bytes, made->resources.spill_bytes,
               made->occupancy.waves, made->occupancy.most_waves, made->occupancy.limit);
    return KGEN_OK;
}

static kgen_status emit(const kg_options *options, const kg_tiling *given, emission *made) {
    const kg_target *target = &made->task.target;
    KG_TRY(choose_tiling(given, made));
    KG_TRY(kg_generate(&made->task, &made->tiling, &made->kernel));
    const char *source = made->kernel.source;
    if (source) {
        /* The source goes first, so that it is there to look at if the compiler fails. */
        KG_TRY(write_file(options, made, suffixes[target->backend].source, source, strlen(source)));
        KG_TRY(kg_compile_isolated(target, &made->kernel, &made->code, &made->resources));
        KG_TRY(write_file(options, made, suffixes[target->backend].code, made->code.data,
                          made->code.size));
        made->kernel.plan.code = kg_hash_of(made->code.data, made->code.size);
        if (target->backend != KG_CPU)
            find_occupancy(made);
    }
    char *text;
    KG_TRY(kg_json_finish(to_json(made), &text));
    kgen_status status = write_file(options, made, "json", text, strlen(text));
    free(text);
    KG_TRY(status);
    return options->json ? kg_print_json(to_json(made)) : print_report(made);
}

static kgen_status emit_entry(const kg_options *options, const kg_target *target,
                              const kg_tiling *given, const kg_workload_entry *entry) {
    emission *made = calloc(1, sizeof *made);
    if (!made)
        return kg_fail_memory();
    const kg_problem *problem = &entry->problem;
    kg_task_init(&made->task, problem, target, options->generic);
    made->stem = kg_phrase_of("%s-%s-%.10s-%s%s", kg_op_names[problem->op],
                              kg_dtype_names[problem->tensors[KG_A].dtype],
                              kg_hash_of(entry->key, strlen(entry->key)).hex, target->arch,
                              options->generic ? "-generic" : "");
    kgen_status status = emit(options, given, made);
    kg_kernel_free(&made->kernel);
    free(made->code.data);
    free(made);
    return status;
}

/* A stored tiling may have parameters that this version lacks; a typed one has a typing error. */
static kgen_status parse_config(const char *text, kg_tiling *tiling) {
    cJSON *json, *known = NULL;
    kgen_status status = kg_json_parse(text, strlen(text), &json);
    if (status == KGEN_OK)
        status = kg_tiling_from_json(json, tiling);
    if (status == KGEN_OK)
        known = kg_tiling_to_json(tiling);
    for (const cJSON *item = known ? json->child : NULL; item; item = item->next)
        if (!kg_json_has(known, item->string))
            status = kg_fail(KGEN_INVALID, "unknown parameter \"%s\"", item->string);
    cJSON_Delete(known);
    cJSON_Delete(json);
    return status == KGEN_OK ? status : kg_fail_within(status, "--config");
}

kgen_status kg_emit_command(const kg_options *options) {
    kg_target target;
    KG_TRY(options->target ? kg_target_named(options->target, &target)
                           : kg_probe_device(NULL, options->threads, &target));
    if (target.backend == KG_CPU && options->threads)
        target.units = options->threads;
    kg_tiling given;
    if (options->config)
        KG_TRY(parse_config(options->config, &given));

    kg_workload workload;
    kgen_status status = kg_read_arguments(options, &workload);
    size_t failed = 0;
    for (size_t i = 0; i < workload.count && status == KGEN_OK; i++) {
        const kg_workload_entry *entry = &workload.entries[i];
        if (emit_entry(options, &target, options->config ? &given : NULL, entry) != KGEN_OK) {
            kg_warn_failed(&entry->problem);
            failed++;
        }
    }
    if (status == KGEN_OK)
        status = kg_conclude(&workload, failed);
    kg_workload_free(&workload);
    return status;
}
