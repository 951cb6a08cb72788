#include "client/run/progress.h"

#include "core/util.h"
#include "core/wire.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, FRAME_MS = 100 };

static void draw(const kg_run_progress *progress, const cJSON *job) {
    double elapsed = 0, evaluations = 0;
    if (job) {
        kg_json_number(job, "elapsed_seconds", &elapsed);
        kg_json_number(job, "evaluations", &evaluations);
    }
    double share = ((double)progress->done + fmin(elapsed / progress->budget_seconds, 1)) /
                   (double)progress->total;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r[%s] problem %zu of %zu: %.0f tilings tried\033[K", bar, progress->done + 1,
            progress->total, evaluations);
}

static void *follow(void *context) {
    kg_run_progress *progress = context;
    kg_connection *connection;
    if (kg_connection_open(progress->socket, kg_now() + 1, &connection) != KGEN_OK)
        return NULL;
    cJSON *result;
    while (!progress->stop &&
           kg_connection_call(connection, "jobs", NULL, kg_now() + 1, &result) == KGEN_OK) {
        draw(progress, cJSON_GetArrayItem(cJSON_GetObjectItemCaseSensitive(result, "jobs"), 0));
        cJSON_Delete(result);
        poll(NULL, 0, FRAME_MS);
    }
    kg_connection_close(connection);
    return NULL;
}

void kg_run_progress_start(kg_run_progress *progress) {
    progress->stop = false;
    progress->shown =
        isatty(STDERR_FILENO) && pthread_create(&progress->thread, NULL, follow, progress) == 0;
}

void kg_run_progress_stop(kg_run_progress *progress) {
    if (!progress->shown)
        return;
    progress->stop = true;
    pthread_join(progress->thread, NULL);
    fputs("\r\033[K", stderr);
}
