/* The benchmark's output. A ratio is the best peer's time over kgen's, so above 1 kgen is ahead. */
#include "bench/bench.h"

#include <math.h>
#include <string.h>

/* 0 where no peer of that kind has a time. */
static double ratio_of(const kg_field *field, const kg_outcome *outcome, bool to_limit) {
    double best = INFINITY;
    for (int i = 0; i < field->count; i++)
        if (field->peers[i]->is_limit == to_limit && outcome->peer_us[i] > 0)
            best = fmin(best, outcome->peer_us[i]);
    return isinf(best) ? 0 : best / outcome->kgen_us;
}

static kg_phrase describe_ratio(double ratio) {
    return ratio > 0 ? kg_phrase_of("%.2fx", ratio) : kg_phrase_of("-");
}

cJSON *kg_outcome_to_json(const kg_field *field, const kg_outcome *outcome,
                          const kg_winner *winner) {
    bool simulated = kg_model_is_simulated(winner->key.device);
    double ratio = ratio_of(field, outcome, false);
    cJSON *json = cJSON_CreateObject();
    bool complete =
        kg_json_add_string(json, "name", outcome->class_name.text) &&
        kg_json_add(json, "problem", kg_problem_to_json(&outcome->problem)) &&
        kg_json_add(json, "kgen_us",
                    simulated ? cJSON_CreateNull() : cJSON_CreateNumber(outcome->kgen_us));
    cJSON *peers = cJSON_AddObjectToObject(json, "peers_us");
    cJSON *limits = cJSON_AddObjectToObject(json, "limits_us");
    cJSON *faults = cJSON_AddObjectToObject(json, "faults");
    complete = complete && peers && limits && faults;
    for (int i = 0; complete && i < field->count; i++) {
        const kg_peer *peer = field->peers[i];
        if (outcome->peer_us[i] > 0 && !simulated)
            complete = cJSON_AddNumberToObject(peer->is_limit ? limits : peers, peer->name,
                                               outcome->peer_us[i]);
        if (complete && *outcome->faults[i].text)
            complete = kg_json_add_string(faults, peer->name, outcome->faults[i].text);
    }
    return kg_json_keep_if(
        json, complete && (ratio == 0 || cJSON_AddNumberToObject(json, "ratio", ratio)) &&
                  (!simulated || cJSON_AddTrueToObject(json, "simulated")) &&
                  kg_json_add_string(json, "device", winner->key.device) &&
                  cJSON_AddBoolToObject(json, "tuned", winner->tuned) &&
                  kg_json_add(json, "config", cJSON_Parse(winner->config)));
}

static int column_width(const kg_peer *peer) {
    return (int)fmax(10, (double)strlen(peer->name) + 2);
}

void kg_print_heading(const kg_field *field, const char *model, int width) {
    printf("%s\n%-11s %-*s %10s %10s", model, "class", width, "problem", "kgen", "GFLOP/s");
    for (int i = 0; i < field->count; i++) {
        const kg_peer *peer = field->peers[i];
        printf(" %*s", column_width(peer),
               peer->is_limit ? kg_phrase_of("(%s)", peer->name).text : peer->name);
    }
    printf(" %7s\n", "ratio");
}

void kg_print_outcome(const kg_field *field, const kg_outcome *outcome, int width, bool simulated) {
    printf("%-11.11s %-*s %10s %10s", outcome->class_name.text, width,
           kg_describe_problem(&outcome->problem).text,
           kg_describe_time(outcome->kgen_us, simulated).text,
           kg_describe_rate(&outcome->problem, outcome->kgen_us, simulated).text);
    for (int i = 0; i < field->count; i++)
        printf(" %*s", column_width(field->peers[i]),
               kg_describe_time(outcome->peer_us[i], simulated && outcome->peer_us[i] > 0).text);
    printf(" %7s\n", describe_ratio(ratio_of(field, outcome, false)).text);
    for (int i = 0; i < field->count; i++)
        if (*outcome->faults[i].text)
            printf("%11s   %s: %s\n", "", field->peers[i]->name, outcome->faults[i].text);
    fflush(stdout);
}

typedef struct {
    int count;
    double log_sum, least;
} mean;

static void include(mean *so_far, double ratio) {
    if (ratio == 0)
        return;
    so_far->least = so_far->count++ ? fmin(so_far->least, ratio) : ratio;
    so_far->log_sum += log(ratio);
}

static kg_phrase describe_mean(const mean *of) {
    return describe_ratio(of->count ? exp(of->log_sum / of->count) : 0);
}

/* A NULL `name` means every class. */
static void print_class(const kg_field *field, const kg_outcome outcomes[], size_t count,
                        const char *name) {
    mean to_best = {0}, to_limit = {0}, to_each[KG_MAX_PEERS] = {{0}};
    for (const kg_outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        if (name && strcmp(outcome->class_name.text, name) != 0)
            continue;
        include(&to_best, ratio_of(field, outcome, false));
        include(&to_limit, ratio_of(field, outcome, true));
        for (int i = 0; i < field->count; i++)
            include(&to_each[i], outcome->peer_us[i] / outcome->kgen_us);
    }
    printf("%-16.16s %8d %9s %7s", name ? name : "all", to_best.count, describe_mean(&to_best).text,
           describe_ratio(to_best.least).text);
    for (int i = 0; i < field->count; i++)
        if (!field->peers[i]->is_limit)
            printf(" %10s", describe_mean(&to_each[i]).text);
    printf(" %7s\n", describe_mean(&to_limit).text);
}

void kg_print_summary(const kg_field *field, const kg_outcome outcomes[], size_t count) {
    printf("\nkgen's speed over its peers', as geometric means; names in brackets are limits.\n"
           "%-16s %8s %9s %7s",
           "class", "compared", "best peer", "worst");
    for (int i = 0; i < field->count; i++)
        if (!field->peers[i]->is_limit)
            printf(" %10s", field->peers[i]->name);
    printf(" %7s\n", "(limit)");
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (strcmp(outcomes[first].class_name.text, outcomes[i].class_name.text) != 0)
            first++;
        if (first == i)
            print_class(field, outcomes, count, outcomes[i].class_name.text);
    }
    print_class(field, outcomes, count, NULL);
}
