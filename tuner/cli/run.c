/* `kgen-tune run`. Each device has a thread, and devices of one model share the problems. */
#include "tuner/cli/cli.h"

#include "core/util.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct run run;

/* The problems as one device model goes through them. */
typedef struct {
    char model[KG_MODEL_SIZE];
    size_t next;
    kg_winner **winners; /* by problem; NULL where there is none yet */
} queue;

typedef struct {
    run *run;
    queue *queue;
    kg_db *db;
    kg_tuner *tuner;
    double memory_bytes;
    const kg_workload_entry *entry;
    double share_done; /* of this problem's budget */
    pthread_t thread;
    bool started;
} lane;

struct run {
    const kg_options *options;
    kg_workload workload;
    int lane_count, queue_count;
    lane lanes[KG_MAX_DEVICES];
    queue queues[KG_MAX_DEVICES];
    pthread_mutex_t lock; /* over the queues, the figures below, and the output */
    size_t done, failed, stored, tuned;
    double start, drawn;
};

static size_t total_of(const run *all) {
    return all->workload.count * (size_t)all->queue_count;
}

static bool watch(const kg_progress *progress, void *context) {
    lane *self = context;
    run *all = self->run;
    pthread_mutex_lock(&all->lock);
    self->share_done = fmin(progress->elapsed_seconds / all->options->budget, 1);
    if (kg_now() - all->drawn >= 0.1) {
        all->drawn = kg_now();
        double done = (double)all->done;
        for (int i = 0; i < all->lane_count; i++)
            done += all->lanes[i].share_done;
        bool simulated = kg_model_is_simulated(self->queue->model);
        kg_phrase text =
            kg_phrase_of("%zu/%zu  %s  %ld tried, best %s", all->done, total_of(all),
                         kg_describe_named(&self->entry->problem).text, progress->evaluations,
                         kg_describe_time(progress->best_us, simulated).text);
        kg_progress_draw(done / (double)total_of(all), text.text);
    }
    pthread_mutex_unlock(&all->lock);
    return !kg_interrupted();
}

static kgen_status announce(const lane *self, const kg_winner *winner, long evaluations) {
    const run *all = self->run;
    const kg_problem *problem = &self->entry->problem;
    if (all->options->json) {
        kg_progress_clear();
        cJSON *json = kg_result_to_json(problem, winner);
        return kg_print_json(kg_json_keep_if(
            json, kg_json_add_integer(json, "evaluations", evaluations) &&
                      kg_json_add_integer(json, "count", self->entry->count) &&
                      (!*problem->name || kg_json_add_string(json, "name", problem->name))));
    }
    if (!kg_progress_is_shown())
        fprintf(stderr, "[%zu/%zu] %s: %s\n", all->done + 1, total_of(all),
                kg_describe_named(problem).text,
                evaluations || !winner->tuned ? kg_phrase_of("%ld tried", evaluations).text
                                              : "stored");
    return KGEN_OK;
}

/* What is too large for its budget still gets a verified kernel, though not a tuned one. */
static kgen_status find_winner(lane *self, kg_winner **winner) {
    const kg_options *given = self->run->options;
    const kg_problem *problem = &self->entry->problem;
    kg_tune_options options = {.budget_seconds = given->budget,
                               .cold = given->cold,
                               .again = given->again,
                               .watch = watch,
                               .context = self};
    kgen_status status = kg_tuner_tune(self->tuner, problem, &options, winner);
    if (status != KGEN_LIMIT)
        return status;
    if (kg_problem_bytes(problem) > self->memory_bytes)
        return kg_fail(KGEN_NO_MEMORY, "it needs %.1f GiB of memory, and the device has %.1f",
                       kg_problem_bytes(problem) / 0x1p30, self->memory_bytes / 0x1p30);
    kg_warn_failed(problem);
    return kg_tuner_answer(self->tuner, problem, &options, winner);
}

/* Called with the lock held, which it lets go of while it tunes. */
static void tune_next(lane *self) {
    run *all = self->run;
    size_t position = self->queue->next++;
    self->entry = &all->workload.entries[position];
    pthread_mutex_unlock(&all->lock);

    long before = kg_tuner_count(self->tuner).evaluations;
    kg_winner *winner = NULL;
    kgen_status status = find_winner(self, &winner);
    long evaluations = kg_tuner_count(self->tuner).evaluations - before;

    pthread_mutex_lock(&all->lock);
    self->share_done = 0;
    if (status != KGEN_OK && kg_interrupted())
        return;
    if (status == KGEN_OK) {
        self->queue->winners[position] = winner;
        all->stored += winner->tuned && evaluations == 0;
        all->tuned += winner->tuned && evaluations > 0;
        status = announce(self, winner, evaluations);
    }
    if (status != KGEN_OK)
        kg_warn_failed(&self->entry->problem);
    all->failed += status != KGEN_OK || !winner->tuned;
    all->done++;
}

static void *work(void *context) {
    lane *self = context;
    run *all = self->run;
    pthread_mutex_lock(&all->lock);
    while (self->queue->next < all->workload.count && !kg_interrupted())
        tune_next(self);
    pthread_mutex_unlock(&all->lock);
    kg_tuner_rest(self->tuner);
    return NULL;
}

static kgen_status add_lane(run *all, const kg_target *target) {
    queue *fresh = &all->queues[all->queue_count], *shared = all->queues;
    kg_target_model(target, fresh->model);
    while (strcmp(shared->model, fresh->model) != 0)
        shared++;
    if (shared == fresh) {
        all->queue_count++;
        fresh->winners = calloc(all->workload.count + 1, sizeof(kg_winner *));
        if (!fresh->winners)
            return kg_fail_memory();
    }
    lane *added = &all->lanes[all->lane_count++];
    *added = (lane){.run = all, .queue = shared, .memory_bytes = (double)target->memory_bytes};
    KG_TRY(kg_db_open(all->options->db, &added->db));
    KG_TRY(kg_db_check_writable(added->db));
    return kg_tuner_open(target, added->db, &added->tuner);
}

static void print_table(const run *all, const queue *results) {
    const kg_workload *workload = &all->workload;
    int width = 0;
    for (size_t i = 0; i < workload->count; i++) {
        size_t length = strlen(kg_describe_named(&workload->entries[i].problem).text);
        width = results->winners[i] ? (int)kg_max(width, (int64_t)length) : width;
    }
    if (width == 0)
        return;
    printf("%s\n", results->model);
    kg_print_result_heading(width);
    for (size_t i = 0; i < workload->count; i++)
        if (results->winners[i])
            kg_print_result(width, &workload->entries[i].problem, results->winners[i]);
    putchar('\n');
}

static kgen_status tune_all(run *all) {
    kg_target targets[KG_MAX_DEVICES];
    int count;
    KG_TRY(kg_choose_devices(all->options, targets, &count));
    for (int i = 0; i < count; i++)
        KG_TRY(add_lane(all, &targets[i]));

    kg_catch_interrupts();
    for (int i = 1; i < count; i++)
        all->lanes[i].started = !pthread_create(&all->lanes[i].thread, NULL, work, &all->lanes[i]);
    /* This thread takes the first device, and any that got no thread of its own. */
    for (int i = 0; i < count; i++) {
        if (all->lanes[i].started)
            pthread_join(all->lanes[i].thread, NULL);
        else
            work(&all->lanes[i]);
    }
    kg_progress_clear();

    if (!all->options->json) {
        for (int i = 0; i < all->queue_count; i++)
            print_table(all, &all->queues[i]);
        printf("%zu tuned and %zu already stored, in %.1f s; results are in %s\n", all->tuned,
               all->stored, kg_now() - all->start, kg_db_path(all->lanes[0].db));
    }
    if (kg_interrupted())
        return kg_fail(KGEN_CANCELLED, "interrupted after %zu of %zu; run it again to resume",
                       all->done, total_of(all));
    return KGEN_OK;
}

kgen_status kg_run_command(const kg_options *options) {
    kg_options reading = *options;
    reading.shards = (int)kg_max(options->shards, 1);
    run all = {.options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .start = kg_now()};
    kgen_status status = kg_read_arguments(&reading, &all.workload);
    /* A shard with nothing in it still leaves a database, for the merge to find. */
    if (status == KGEN_OK && (all.workload.count > 0 || all.workload.refused == 0))
        status = tune_all(&all);
    if (status == KGEN_OK)
        status = kg_conclude(&all.workload, all.failed);

    for (int i = 0; i < all.lane_count; i++) {
        kg_tuner_close(all.lanes[i].tuner);
        kg_db_close(all.lanes[i].db);
    }
    for (int i = 0; i < all.queue_count; i++) {
        for (size_t j = 0; all.queues[i].winners && j < all.workload.count; j++)
            free(all.queues[i].winners[j]);
        free(all.queues[i].winners);
    }
    kg_workload_free(&all.workload);
    return status;
}
