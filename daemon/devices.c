#include "daemon/devices.h"

#include "core/util.h"
#include "device/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct {
    kg_site *gpus[KG_MAX_DEVICES], *cpu;
    int gpu_count;
    int probes_done;
    char cpu_error[KG_ERROR_SIZE];
    void (*progress)(void);
    kg_lane lane;
} sites;

typedef struct {
    kg_errand errand;
    int count;
    kg_target targets[KG_MAX_DEVICES];
} probe;

static kg_site *create_site(const kg_target *target) {
    kg_site *site = kg_allocate(sizeof *site);
    site->target = *target;
    site->ahead.works_ahead = true;
    site->lookup.only_reads = true;
    site->answer.computes = site->tune.computes = site->ahead.computes = true;
    kg_device_stable_name(target, site->name);
    kg_target_model(target, site->model);
    int earlier = 0;
    for (int i = 0; i < sites.gpu_count; i++)
        earlier += sites.gpus[i]->target.backend == target->backend;
    snprintf(site->ordinal, sizeof site->ordinal, target->backend == KG_CPU ? "%s" : "%s:%d",
             kg_backend_names[target->backend], earlier);
    kg_log(LOG_INFO, "device %s: %s", site->ordinal, site->model);
    return site;
}

static kgen_status probe_cpu(kg_errand *errand, kg_lane *lane) {
    (void)lane;
    return kg_probe_device("cpu", 0, ((probe *)errand)->targets);
}

static kgen_status probe_gpus(kg_errand *errand, kg_lane *lane) {
    (void)lane;
    probe *probing = (probe *)errand;
    return kg_probe_devices(probing->targets, &probing->count);
}

static void gpus_probed(kg_errand *errand, kgen_status status) {
    probe *probed = (probe *)errand;
    if (status != KGEN_OK && !kg_daemon_stopping)
        kg_log(LOG_ERR, "cannot look for GPUs: %s", kg_error_message());
    for (int i = 0; status == KGEN_OK && i < probed->count; i++) {
        sites.gpus[sites.gpu_count] = create_site(&probed->targets[i]);
        sites.gpu_count++;
    }
    free(probed);
    sites.probes_done++;
    sites.progress();
}

/* The CPU comes first and alone, since a GPU's driver can be slow to load, or broken. */
static void cpu_probed(kg_errand *errand, kgen_status status) {
    if (status == KGEN_OK)
        sites.cpu = create_site(((probe *)errand)->targets);
    else
        snprintf(sites.cpu_error, sizeof sites.cpu_error, "%s", kg_error_message());
    if (status != KGEN_OK && !kg_daemon_stopping)
        kg_log(LOG_ERR, "cannot serve the CPU: %s", sites.cpu_error);
    sites.probes_done++;
    *errand = (kg_errand){.run = probe_gpus, .done = gpus_probed};
    kg_lane_send(&sites.lane, errand, NULL);
    sites.progress();
}

void kg_sites_probe(void (*progress)(void)) {
    probe *probing = kg_allocate(sizeof *probing);
    probing->errand = (kg_errand){.run = probe_cpu, .done = cpu_probed};
    sites.progress = progress;
    kg_lane_send(&sites.lane, &probing->errand, NULL);
}

bool kg_sites_complete(void) {
    return sites.probes_done == 2;
}

bool kg_site_is_settled(const char *name) {
    return kg_sites_complete() || (sites.probes_done > 0 && name && strcasecmp(name, "cpu") == 0);
}

kg_site *kg_site_at(int index) {
    return index < sites.gpu_count    ? sites.gpus[index]
           : index == sites.gpu_count ? sites.cpu
                                      : NULL;
}

kgen_status kg_site_find(const char *name, kg_site **site) {
    if (kg_daemon_stopping)
        return kg_fail(KGEN_CONNECTION, "the daemon is stopping");
    char known[KG_ERROR_SIZE / 2] = "";
    for (int i = 0; (*site = kg_site_at(i)); i++) {
        if (!name || strcasecmp(name, (*site)->name) == 0 ||
            strcasecmp(name, (*site)->ordinal) == 0 ||
            strcasecmp(name, kg_backend_names[(*site)->target.backend]) == 0)
            return KGEN_OK;
        size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "", (*site)->ordinal);
    }
    if (!sites.cpu)
        return kg_fail(KGEN_NO_DEVICE, "the daemon could not probe its devices: %s",
                       sites.cpu_error);
    return kg_fail(KGEN_NO_DEVICE, "the daemon has no device \"%.80s\"; it has %s", name, known);
}

void kg_sites_free(void) {
    while (sites.gpu_count > 0)
        free(sites.gpus[--sites.gpu_count]);
    free(sites.cpu);
    sites.cpu = NULL;
}

kg_id kg_id_of(const kg_key *key) {
    char *text = kg_allocate(strlen(key->device) + strlen(key->problem) + sizeof "0 \n");
    const char *end = stpcpy(
        stpcpy(stpcpy(stpcpy(text, key->cold ? "1 " : "0 "), key->device), "\n"), key->problem);
    kg_id id = {""};
    memcpy(id.hex, kg_hash_of(text, (size_t)(end - text)).hex, sizeof id.hex - 1);
    free(text);
    return id;
}

kgen_status kg_site_target(const kg_site *site, int64_t threads, const char *isa,
                           kg_target *target) {
    *target = site->target;
    if (target->backend != KG_CPU)
        return KGEN_OK;
    if (threads > 0)
        target->units = threads;
    if (isa && !kg_cpu_limit_isa(target, isa))
        return kg_fail(KGEN_INVALID, "\"isa\" is \"%.40s\", which is no ISA level", isa);
    return KGEN_OK;
}

kg_subject *kg_subject_create(kg_site *site, const kg_target *target, const char *problem,
                              bool cold) {
    int64_t threads = target->backend == KG_CPU ? target->units : 0;
    char model[KG_MODEL_SIZE];
    kg_target_model(target, model);
    size_t problem_size = strlen(problem) + 1, model_size = strlen(model) + 1;
    size_t bytes = sizeof(kg_subject) + problem_size + model_size;
    kg_subject *subject = kg_allocate(bytes);
    *subject = (kg_subject){.holders = 1, .site = site, .threads = threads, .bytes = bytes};
    memcpy(subject->arch, target->arch, sizeof subject->arch);
    subject->key = (kg_key){memcpy(subject->texts, problem, problem_size),
                            memcpy(subject->texts + problem_size, model, model_size), cold};
    subject->id = kg_id_of(&subject->key);
    return subject;
}

kg_subject *kg_subject_hold(kg_subject *subject) {
    subject->holders++;
    return subject;
}

void kg_subject_release(kg_subject *subject) {
    if (--subject->holders == 0)
        free(subject);
}

kgen_status kg_subject_tuner(const kg_subject *subject, const kg_site *site, kg_lane *lane,
                             kg_tuner **tuner) {
    kg_target target;
    KG_TRY(kg_site_target(site, subject->threads, subject->arch, &target));
    return kg_lane_tuner(lane, &target, tuner);
}
