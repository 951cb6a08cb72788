/* A tuner's life, and the toolchain that decides which stored results it can use. */
#include "tuner/generic.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Shared by a process's tuners, so that they agree, and so that one which never starts a worker
 * learns of a compiler that another has found. */
typedef struct kg_toolchain {
    char arch[sizeof((kg_target){0}.arch)];
    atomic_bool known;
    char name[KG_COMPILER_NAME_SIZE + 96];
    struct kg_toolchain *next;
} kg_toolchain;

static pthread_mutex_t toolchains_mutex = PTHREAD_MUTEX_INITIALIZER;
static kg_toolchain *toolchains;

static kg_toolchain *toolchain_for(const kg_target *target) {
    pthread_mutex_lock(&toolchains_mutex);
    kg_toolchain *found = toolchains;
    while (found && strcmp(found->arch, target->arch) != 0)
        found = found->next;
    if (!found && (found = calloc(1, sizeof *found))) {
        memcpy(found->arch, target->arch, sizeof found->arch);
        found->next = toolchains;
        toolchains = found;
    }
    pthread_mutex_unlock(&toolchains_mutex);
    return found;
}

kgen_status kg_tuner_need_compiler(kg_tuner *tuner) {
    kg_toolchain *toolchain = tuner->toolchain;
    if (toolchain->known)
        return KGEN_OK;
    kg_bytes name;
    KG_TRY(kg_worker_once(&(kg_request){.kind = KG_NAME_COMPILER, .target = tuner->target}, NULL,
                          NULL, &name));
    pthread_mutex_lock(&toolchains_mutex);
    if (!toolchain->known)
        snprintf(toolchain->name, sizeof toolchain->name, "kgen %s, %s", kg_generator_version,
                 (const char *)name.data);
    toolchain->known = true;
    pthread_mutex_unlock(&toolchains_mutex);
    free(name.data);
    return KGEN_OK;
}

kgen_status kg_tuner_open(const kg_target *target, kg_db *db, kg_tuner **tuner) {
    kg_toolchain *toolchain = toolchain_for(target);
    kg_tuner *made = toolchain ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return kg_fail_memory();
    made->target = *target;
    made->db = db;
    made->toolchain = toolchain;
    kg_target_model(target, made->model);
    kg_tuner_need_compiler(made);
    *tuner = made;
    return KGEN_OK;
}

void kg_tuner_rest(kg_tuner *tuner) {
    for (int i = 0; i < KG_MAX_WORKERS; i++)
        kg_worker_stop(&tuner->workers[i]);
}

void kg_tuner_close(kg_tuner *tuner) {
    if (!tuner)
        return;
    kg_tuner_rest(tuner);
    kg_generic_forget(tuner);
    free(tuner);
}

const char *kg_tuner_toolchain(const kg_tuner *tuner) {
    return tuner->toolchain->known ? tuner->toolchain->name : "";
}

kg_tuner_counters kg_tuner_count(const kg_tuner *tuner) {
    return tuner->counters;
}

static bool is_current(const kg_tuner *tuner, const kg_winner *winner) {
    return !tuner->toolchain->known || strcmp(winner->toolchain, tuner->toolchain->name) == 0;
}

bool kg_tuner_can_serve(const kg_tuner *tuner, const kg_winner *winner) {
    return winner->plan && is_current(tuner, winner);
}

bool kg_tuner_needs_search(const kg_tuner *tuner, const kg_winner *winner) {
    /* Rebuilding for a new toolchain leaves a winner provisional and without a time. */
    return !winner || !winner->tuned || !is_current(tuner, winner) ||
           (winner->provisional && winner->time_us == 0);
}

static kgen_status note_rival(const kg_winner *rival, void *found) {
    (void)rival;
    *(bool *)found = true;
    return KGEN_OK;
}

kgen_status kg_tuner_standing(kg_tuner *tuner, const kg_winner *winner, kg_standing *standing) {
    bool unsettled = kg_tuner_needs_search(tuner, winner);
    if (!unsettled)
        KG_TRY(kg_db_each_rival(tuner->db, &winner->key, note_rival, &unsettled));
    *standing = unsettled ? KG_UNSETTLED : winner->provisional ? KG_PROVISIONAL : KG_SETTLED;
    return KGEN_OK;
}
