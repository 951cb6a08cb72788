#include "tuner/worker/measure.h"

#include "core/util.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* All in seconds of wall clock, which bounds the cost whatever the device's own clock says. */
static const double sample_length = 5e-4;
static const double cpu_warm_up = 1e-3, gpu_warm_up = 1e-2; /* an idle GPU drops its clocks */
static const double long_launch = 2e-2; /* needs no warm-up, and averages its own noise */
static const double enough = 5e-2;

enum { FEWEST_SAMPLES = 3 };

typedef struct {
    double time_us, seconds;
} sample;

/* Seconds that this process's threads have spent ready to run with no CPU to run on. */
static double seconds_kept_waiting(void) {
    DIR *threads = opendir("/proc/self/task");
    double total = 0;
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        char text[320], *rest;
        snprintf(text, sizeof text, "/proc/self/task/%s/schedstat", thread->d_name);
        FILE *file = thread->d_name[0] == '.' ? NULL : fopen(text, "re");
        if (!file)
            continue;
        if (fgets(text, sizeof text, file) && strtod(text, &rest) >= 0)
            total += 1e-9 * strtod(rest, NULL);
        fclose(file);
    }
    if (threads)
        closedir(threads);
    return total;
}

static kgen_status take(kg_rig *rig, const kg_executable *executable, const kg_request *request,
                        int repeats, sample *taken) {
    double start = kg_now();
    KG_TRY(kg_rig_time(rig, executable, request->plan.workspace_bytes, repeats, &taken->time_us));
    taken->seconds = kg_now() - start;
    return KGEN_OK;
}

static kgen_status best_sample(kg_rig *rig, const kg_executable *executable,
                               const kg_request *request, double *best_us) {
    double warm = kg_now() + (request->target.backend == KG_CPU ? cpu_warm_up : gpu_warm_up);
    double give_up_us = request->give_up_us > 0 ? request->give_up_us : INFINITY;
    int repeats = 1;
    sample last;
    KG_TRY(take(rig, executable, request, repeats, &last));
    double spent = 0;
    *best_us = INFINITY;
    if (last.seconds >= long_launch) {
        *best_us = last.time_us;
        spent = last.seconds;
    }
    for (int kept = 0; kept < request->samples && spent < enough;) {
        /* One short sample may only have lost its core for a moment. */
        if ((kept >= FEWEST_SAMPLES || spent >= long_launch) && *best_us > give_up_us)
            break;
        if (last.seconds < sample_length / 2)
            repeats = (int)fmin(repeats * fmin(sample_length / last.seconds, 16), 1 << 20);
        bool warmed = kg_now() >= warm;
        KG_TRY(take(rig, executable, request, repeats, &last));
        if (warmed && (last.seconds >= sample_length / 2 || repeats == 1 << 20)) {
            *best_us = fmin(*best_us, last.time_us);
            spent += last.seconds;
            kept++;
        }
    }
    return KGEN_OK;
}

kgen_status kg_measure(kg_rig *rig, const kg_executable *executable, const kg_request *request,
                       kg_reply *reply) {
    bool on_cpu = request->target.backend == KG_CPU;
    double waited = on_cpu ? seconds_kept_waiting() : 0, start = kg_now();
    KG_TRY(best_sample(rig, executable, request, &reply->time_us));
    reply->time_us = fmax(reply->time_us, 1e-3); /* 0 stands for a failure */
    double elapsed = kg_now() - start;
    reply->busy = on_cpu && seconds_kept_waiting() - waited > 0.2 * elapsed;
    return KGEN_OK;
}
