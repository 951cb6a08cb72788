/* The machine's devices, and the subjects of requests: a problem on one of them. */
#ifndef KG_DAEMON_DEVICES_H
#define KG_DAEMON_DEVICES_H

#include "daemon/lane.h"

/* Separate lanes, so that a lookup never waits for a compiler, nor a first answer for a search. */
typedef struct {
    kg_target target;
    char name[KG_DEVICE_NAME_SIZE]; /* the same in every process */
    char ordinal[16];               /* as this process numbers it, such as "hip:0" */
    char model[KG_MODEL_SIZE];
    kg_lane lookup, answer, tune, ahead;
    struct kg_job *job; /* the one on its tune lane */
    struct kg_preparation *preparations;
    atomic_bool urgent; /* a client waits for its job */
} kg_site;

/* Describes the CPU and then the GPUs, on a lane. `progress` is called after each. */
void kg_sites_probe(void (*progress)(void));
bool kg_sites_complete(void);

/* Whether the probe has got far enough for kg_site_find(name) to give its final answer. */
bool kg_site_is_settled(const char *name);

/* A NULL name means the first GPU, or else the CPU. */
kgen_status kg_site_find(const char *name, kg_site **site);

/* GPUs first; NULL past the last. */
kg_site *kg_site_at(int index);

/* The site as a client will use it. On a CPU, `threads` unless 0 replaces its number of threads,
 * and `isa` unless NULL limits its ISA level. */
kgen_status kg_site_target(const kg_site *site, int64_t threads, const char *isa,
                           kg_target *target);

void kg_sites_free(void);

/* Names a kg_key. */
typedef struct {
    char hex[33];
} kg_id;

kg_id kg_id_of(const kg_key *key);

/* Never changes, so lanes may read it. Only the loop counts its holders. */
typedef struct {
    int holders;
    kg_id id;
    kg_key key;
    kg_site *site;
    int64_t threads; /* 0 on a GPU */
    char arch[sizeof((kg_target){0}.arch)];
    size_t bytes;
    char texts[];
} kg_subject;

/* `target` is from kg_site_target, and `problem` is a kg_problem_key. */
kg_subject *kg_subject_create(kg_site *site, const kg_target *target, const char *problem,
                              bool cold);
kg_subject *kg_subject_hold(kg_subject *subject);
void kg_subject_release(kg_subject *subject);

/* For an errand: the lane's tuner for the subject, on `site`, which is of the subject's model. */
kgen_status kg_subject_tuner(const kg_subject *subject, const kg_site *site, kg_lane *lane,
                             kg_tuner **tuner);

#endif
