/* bench-answer: how long a client waits for a kernel that nobody has asked for before. */
#include "bench/tuning/onednn.h"
#include "core/util.h"

#include <kgen/kgen.h>

#include <argp.h>
#include <errno.h>
#include <error.h>
#include <ftw.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST = 4096, N = 768, K = 768 };

/* No compile is this quick, and no lookup should be this slow. */
static const double compile_us = 2e4;

typedef struct {
    const char *device;
    long lengths;
    double pause;
} settings;

static char folder[] = "/tmp/kgen-answer.XXXXXX";
static pid_t daemon_pid;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void stop_daemon(void) {
    if (daemon_pid > 0 && kill(daemon_pid, SIGTERM) == 0)
        waitpid(daemon_pid, NULL, 0);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static kgen_client *start_daemon(void) {
    if (!mkdtemp(folder))
        error(1, errno, "cannot make a folder");
    atexit(stop_daemon);
    char socket[64], db[64];
    snprintf(socket, sizeof socket, "%s/socket", folder);
    snprintf(db, sizeof db, "%s/db", folder);
    if ((daemon_pid = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execl(KGEND, "kgend", "--socket", socket, "--db", db, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    kgen_client *client;
    for (double until = kg_now() + 10; kgen_open(socket, &client) != KGEN_OK; usleep(10000))
        if (kg_now() > until)
            error(1, 0, "%s", kgen_last_error());
    return client;
}

static double get_us(kgen_client *client, const settings *s, long m, const char *family) {
    char problem[256];
    snprintf(problem, sizeof problem, "{\"op\":\"gemm\",\"m\":%ld,\"n\":%d,\"k\":%d,%s}", m, N, K,
             family);
    kgen_kernel *kernel;
    double start = kg_now();
    if (kgen_get(client, s->device, problem, 0, &kernel) != KGEN_OK)
        error(1, 0, "%s: %s", problem, kgen_last_error());
    double elapsed = kg_now() - start;
    kgen_release(kernel);
    return 1e6 * elapsed;
}

static int rising(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(double values[], long count, double share) {
    qsort(values, count, sizeof *values, rising);
    return values[lround(share * (double)(count - 1))];
}

/* Distinct lengths in random order. The first makes the family known. */
static void time_lengths(kgen_client *client, const settings *s) {
    static const char family[] = "\"dtype\":\"f32\"";
    static long lengths[LONGEST];
    static double ours[LONGEST];
    uint64_t seed = 1;
    for (long i = 0; i < LONGEST; i++) {
        long other = kg_random_between(&seed, 0, i);
        lengths[i] = lengths[other];
        lengths[other] = i + 1;
    }
    printf("{\"first_ms\":%.0f", get_us(client, s, lengths[0], family) / 1e3);
    usleep((useconds_t)(1e6 * s->pause));
    long waited = 0;
    for (long i = 0; i < s->lengths; i++) {
        ours[i] = get_us(client, s, lengths[i + 1], family);
        waited += ours[i] > compile_us;
    }
    printf(",\"lengths\":%ld,\"waited\":%ld,\"median_us\":%.0f", s->lengths, waited,
           quantile(ours, s->lengths, 0.5));
    printf(",\"p99_us\":%.0f", quantile(ours, s->lengths, 0.99));
#ifdef WITH_ONEDNN
    static double theirs[LONGEST];
    for (long i = 0; i < s->lengths; i++)
        theirs[i] = onednn_creation_us(lengths[i + 1], N, K);
    printf(",\"onednn_median_us\":%.0f", quantile(theirs, s->lengths, 0.5));
#endif
}

static void time_families(kgen_client *client, const settings *s) {
    static const char *const families[] = {
        "\"dtype\":\"f16\"", "\"dtype\":\"bf16\",\"b_strides\":[1,768]", "\"dtype\":\"i8\"",
        "\"dtype\":\"f32\",\"bias\":true,\"activation\":\"gelu\"",
        "\"dtype\":\"f32\",\"batch\":[12],\"a_strides\":[400000,1,512]"};
    double times[KG_COUNT(families)];
    for (int i = 0; i < KG_COUNT(families); i++)
        times[i] = get_us(client, s, 384, families[i]) / 1e3;
    printf(",\"new_family_median_ms\":%.0f", quantile(times, KG_COUNT(times), 0.5));
    printf(",\"new_family_worst_ms\":%.0f}\n", quantile(times, KG_COUNT(times), 1));
}

static error_t read_option(int key, char *text, struct argp_state *state) {
    settings *s = state->input;
    if (key == 'd')
        s->device = text;
    else if (key == 'n')
        s->lengths = strtol(text, NULL, 10);
    else if (key == 'p')
        s->pause = strtod(text, NULL);
    else
        return ARGP_ERR_UNKNOWN;
    if (s->lengths < 1 || s->lengths >= LONGEST || !(s->pause >= 0 && s->pause <= 600))
        argp_error(state, "\"%s\" is out of range", text);
    return 0;
}

int main(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"device", 'd', "NAME", 0, "The device (cpu)", 0},
        {"lengths", 'n', "N", 0, "Sequence lengths to ask for (1000)", 0},
        {"pause", 'p', "SECONDS", 0, "Time left to the daemon after the first request (0)", 0},
        {0}};
    static const struct argp parser = {
        .options = options,
        .parser = read_option,
        .doc = "Times kgen_get on unseen shapes and new families, through a private daemon with an "
               "empty database. \"waited\" counts the requests that took over 20 ms."};
    settings s = {"cpu", 1000, 0};
    argp_parse(&parser, argc, argv, 0, NULL, &s);
    kgen_client *client = start_daemon();
    time_lengths(client, &s);
    time_families(client, &s);
    kgen_close(client);
    return 0;
}
