/* The stored results: list, export, import and remove. */
#include "tuner/cli/cli.h"

#include "core/util.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

kgen_status kg_open_existing(const kg_options *options, kg_db **db) {
    if (options->db && access(options->db, F_OK) != 0)
        return kg_fail_errno(KGEN_NOT_FOUND, "cannot open the database %s", options->db);
    KG_TRY(kg_db_open_to_look(options->db, db));
    kgen_status status = kg_db_check_whole(*db);
    if (status != KGEN_OK)
        kg_db_close(*db);
    return status;
}

cJSON *kg_result_to_json(const kg_problem *problem, const kg_winner *winner) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json,
                           kg_json_add(json, "problem", kg_problem_to_json(problem)) &&
                               kg_json_add_string(json, "device", winner->key.device) &&
                               kg_json_add(json, "config", cJSON_Parse(winner->config)) &&
                               cJSON_AddNumberToObject(json, "time_us", winner->time_us) &&
                               cJSON_AddNumberToObject(json, "first_us", winner->first_us) &&
                               cJSON_AddBoolToObject(json, "tuned", winner->tuned) &&
                               cJSON_AddBoolToObject(json, "cold", winner->key.cold) &&
                               cJSON_AddBoolToObject(json, "provisional", winner->provisional) &&
                               kg_json_add_string(json, "toolchain", winner->toolchain) &&
                               (!kg_model_is_simulated(winner->key.device) ||
                                cJSON_AddTrueToObject(json, "simulated")));
}

kg_phrase kg_result_caveats(const kg_winner *winner) {
    const char *doubt = winner->time_us > 0 ? "(busy) " : "(to be retuned) ";
    return kg_phrase_of("%s%s%s", winner->tuned ? "" : "(not tuned) ",
                        winner->key.cold ? "(cold) " : "", winner->provisional ? doubt : "");
}

void kg_print_result_heading(int width) {
    printf("%-*s  %10s  %10s  %6s  %s\n", width, "problem", "time", "GFLOP/s", "gain", "tiling");
}

void kg_print_result(int width, const kg_problem *problem, const kg_winner *winner) {
    bool simulated = kg_model_is_simulated(winner->key.device);
    bool compared = !simulated && winner->first_us > 0 && winner->time_us > 0;
    int used =
        printf("%-*s  %10s  %10s  %6s  %s", width, kg_describe_named(problem).text,
               kg_describe_time(winner->time_us, simulated).text,
               kg_describe_rate(problem, winner->time_us, simulated).text,
               compared ? kg_phrase_of("%.2fx", winner->first_us / winner->time_us).text : "-",
               kg_result_caveats(winner).text);
    /* On a terminal, a long tiling is cut between two parameters rather than left to wrap. */
    kg_phrase tiling = kg_describe_config(winner->config);
    size_t room = isatty(STDOUT_FILENO)
                      ? (size_t)kg_max(kg_terminal_columns(STDOUT_FILENO) - used, 0)
                      : sizeof tiling.text;
    const char *more = strlen(tiling.text) > room ? " .." : "";
    for (char *space;
         strlen(tiling.text) + strlen(more) > room && (space = strrchr(tiling.text, ' '));)
        *space = '\0';
    printf("%s%s\n", tiling.text, more);
}

typedef struct {
    bool json;
    int width;
    kg_phrase device; /* that of the last row */
} listing;

static kgen_status measure_row(const kg_winner *winner, void *context) {
    listing *list = context;
    kg_problem problem;
    KG_TRY(kg_problem_parse(winner->key.problem, &problem));
    list->width = (int)kg_max(list->width, (int64_t)strlen(kg_describe_named(&problem).text));
    return KGEN_OK;
}

static kgen_status print_row(const kg_winner *winner, void *context) {
    listing *list = context;
    kg_problem problem;
    KG_TRY(kg_problem_parse(winner->key.problem, &problem));
    if (list->json)
        return kg_print_json(kg_result_to_json(&problem, winner));
    kg_phrase device = kg_phrase_of("%s", winner->key.device);
    if (strcmp(device.text, list->device.text) != 0) {
        printf("%s%s\n", *list->device.text ? "\n" : "", device.text);
        kg_print_result_heading(list->width);
        list->device = device;
    }
    kg_print_result(list->width, &problem, winner);
    return KGEN_OK;
}

kgen_status kg_list_command(const kg_options *options) {
    kg_db *db;
    KG_TRY(kg_open_existing(options, &db));
    listing list = {.json = options->json};
    kgen_status status =
        list.json ? KGEN_OK : kg_db_each_matching(db, &options->filter, measure_row, &list);
    if (status == KGEN_OK)
        status = kg_db_each_matching(db, &options->filter, print_row, &list);
    if (status == KGEN_OK && !list.json && list.width == 0)
        fprintf(stderr, "No results found in %s\n", kg_db_path(db));
    kg_db_close(db);
    return status;
}

kgen_status kg_export_command(const kg_options *options) {
    kg_db *db;
    KG_TRY(kg_open_existing(options, &db));
    kgen_status status = kg_db_export(db, &options->filter, stdout);
    if (status == KGEN_OK)
        status = kg_db_check_whole(db);
    kg_db_close(db);
    return status;
}

static kgen_status print_import(const kg_options *options, const kg_import_report *report) {
    if (!options->json) {
        printf("%s%" PRId64 " read: %" PRId64 " added, %" PRId64 " improved, %" PRId64
               " kept to be re-timed, %" PRId64 " unchanged\n",
               options->dry_run ? "Dry run; " : "", report->read, report->added, report->improved,
               report->rivals, report->unchanged);
        return KGEN_OK;
    }
    cJSON *json = cJSON_CreateObject();
    return kg_print_json(
        kg_json_keep_if(json, kg_json_add_integer(json, "read", report->read) &&
                                  kg_json_add_integer(json, "added", report->added) &&
                                  kg_json_add_integer(json, "improved", report->improved) &&
                                  kg_json_add_integer(json, "rivals", report->rivals) &&
                                  kg_json_add_integer(json, "unchanged", report->unchanged) &&
                                  cJSON_AddBoolToObject(json, "dry_run", options->dry_run)));
}

kgen_status kg_import_command(const kg_options *options) {
    kg_db *db;
    KG_TRY((options->dry_run ? kg_db_open_to_look : kg_db_open)(options->db, &db));
    kg_import_report report;
    kgen_status status =
        kg_db_import(db, (const char *const *)options->arguments, options->argument_count,
                     &options->filter, options->dry_run, &report);
    kg_db_close(db);
    return status == KGEN_OK ? print_import(options, &report) : status;
}

kgen_status kg_remove_command(const kg_options *options) {
    const kg_filter *filter = &options->filter;
    if (!(options->all || filter->device || filter->toolchain || filter->op || filter->dtype ||
          filter->problem))
        return kg_fail(KGEN_INVALID, "give a filter such as --device or --op, or else --all");
    kg_db *db;
    KG_TRY(kg_open_existing(options, &db));
    int64_t removed;
    kgen_status status = kg_db_remove(db, filter, options->dry_run, &removed);
    kg_db_close(db);
    KG_TRY(status);
    if (!options->json) {
        printf("%s%" PRId64 " removed\n", options->dry_run ? "Dry run; " : "", removed);
        return KGEN_OK;
    }
    cJSON *json = cJSON_CreateObject();
    return kg_print_json(
        kg_json_keep_if(json, kg_json_add_integer(json, "removed", removed) &&
                                  cJSON_AddBoolToObject(json, "dry_run", options->dry_run)));
}
