/* Reading the files on the command line, and `kgen-tune problems`. */
#include "tuner/cli/cli.h"

kgen_status kg_read_arguments(const kg_options *options, kg_workload *workload) {
    kg_workload whole = {.dialect = options->dialect};
    for (int i = 0; i < options->argument_count; i++) {
        if (kg_workload_read_file(&whole, options->arguments[i]) != KGEN_OK) {
            fprintf(stderr, "%s\n", kg_error_message());
            whole.refused++;
        }
    }
    if (options->shards == 0) {
        *workload = whole;
        return KGEN_OK;
    }
    *workload = (kg_workload){.refused = whole.refused};
    kgen_status status = kg_schedule(&whole, options->shard, options->shards, workload);
    kg_workload_free(&whole);
    return status;
}

kgen_status kg_conclude(const kg_workload *workload, size_t failed) {
    kg_phrase refused = kg_phrase_of("%zu %s refused", workload->refused,
                                     workload->refused == 1 ? "input was" : "inputs were");
    if (failed > 0)
        return kg_fail(KGEN_INVALID, "%zu %s failed%s%s", failed,
                       failed == 1 ? "problem" : "problems", workload->refused ? ", and " : "",
                       workload->refused ? refused.text : "");
    return workload->refused ? kg_fail(KGEN_INVALID, "%s", refused.text) : KGEN_OK;
}

void kg_warn_failed(const kg_problem *problem) {
    kg_progress_clear();
    fprintf(stderr, "kgen-tune: %s: %s\n", kg_describe_named(problem).text, kg_error_message());
}

static cJSON *counted(const kg_workload_entry *entry) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json,
                           kg_json_add_integer(json, "count", entry->count) &&
                               kg_json_add(json, "problem", kg_problem_to_json(&entry->problem)));
}

kgen_status kg_problems_command(const kg_options *options) {
    kg_options reading = *options;
    if (options->counts && options->shards == 0)
        reading.shards = 1;
    kg_workload workload;
    kgen_status status = kg_read_arguments(&reading, &workload);
    for (size_t i = 0; i < workload.count && status == KGEN_OK; i++) {
        const kg_workload_entry *entry = &workload.entries[i];
        status =
            kg_print_json(options->counts ? counted(entry) : kg_problem_to_json(&entry->problem));
    }
    if (status == KGEN_OK)
        status = kg_conclude(&workload, 0);
    kg_workload_free(&workload);
    return status;
}
