/* A cached first answer is asked for again when there is news of a better kernel, and whenever its
 * uses have doubled, so that the daemon tunes the most used problems first. There is no listening
 * thread: such lookups read the sockets themselves, once per tick of the coarse clock at most. */
#include "client/lookup.h"

#include "client/request.h"
#include "core/util.h"
#include "device/pool.h"

static const double answer_seconds = 120, refresh_seconds = 0.25;

/* In nanoseconds: the least time between reports of use, and how long a daemon that was absent,
 * or slow, is left alone. */
static const int64_t report_ns = 1000000000, absent_ns = 1000000000, slow_ns = 10000000000;

/* Costs a few nanoseconds, and moves every 1 to 10 milliseconds. */
static int64_t coarse_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

KG_COLD static kgen_status ask_daemon(kgen_client *client, const kg_lookup *lookup,
                                      kg_request request, kgen_kernel **kernel) {
    kg_problem problem;
    KG_TRY(lookup->read(lookup->kind, lookup->source, &problem));
    request.problem = &problem;
    request.options = lookup->options;
    uint64_t news = client->link.news; /* read first: more may come before the answer is stored */
    kg_program *program;
    unsigned topic;
    KG_TRY(kg_request_program(client, &request, &program, &topic));
    kg_entry *entry = kg_cache_store(&client->cache, &lookup->key, program, topic);
    if (!entry)
        return kg_handle_allocate((kgen_kernel){program, problem.alpha, problem.beta, true},
                                  kernel);
    entry->asked_news = news;
    entry->asked_at = coarse_ns();
    *kernel = &atomic_load(&entry->program)->handle;
    return KGEN_OK;
}

static bool is_due(kgen_client *client, kg_entry *entry, int64_t now) {
    /* A count lost to another thread matters less than a locked instruction. */
    uint64_t uses = atomic_load_explicit(&entry->uses, memory_order_relaxed) + 1;
    atomic_store_explicit(&entry->uses, uses, memory_order_relaxed);
    if (now != client->listened_at) {
        client->listened_at = now;
        kg_link_listen(&client->link);
    }
    return now >= client->quiet_until &&
           (kg_link_has_news(&client->link, entry->topic, entry->asked_news) ||
            (uses > 2 * entry->uses_reported && now >= entry->asked_at + report_ns));
}

/* The cached kernel is right, so a failure here fails nothing. One thread asks while the others
 * carry on with it. */
KG_COLD static void refresh(kgen_client *client, const kg_lookup *lookup, kg_entry *entry,
                            kgen_kernel **kernel) {
    unsigned process = kg_fork_generation();
    if (atomic_exchange(&entry->asked_by, process) == process)
        return;
    uint64_t uses = entry->uses, reported = atomic_exchange(&entry->uses_reported, uses);
    kg_request request = {.uses = uses > reported ? uses - reported : 1,
                          .deadline = kg_now() + refresh_seconds};
    kgen_status status = ask_daemon(client, lookup, request, kernel);
    if (status != KGEN_OK)
        client->quiet_until = coarse_ns() + (status == KGEN_CONNECTION ? absent_ns : slow_ns);
    entry->asked_by = 0;
}

kgen_status kg_lookup_unsettled(kgen_client *client, const kg_lookup *lookup, kg_entry *entry,
                                kgen_kernel **kernel) {
    const kgen_get_options *options = lookup->options;
    bool wait = options->flags & KGEN_WAIT_TUNED;
    kg_program *program = entry ? entry->program : NULL;
    if (program && (program->tuned || !wait)) {
        *kernel = &program->handle;
        if (is_due(client, entry, coarse_ns()))
            refresh(client, lookup, entry, kernel);
        return KGEN_OK;
    }
    double seconds = options->timeout_seconds;
    if (seconds == 0)
        seconds = wait ? KG_NO_DEADLINE : answer_seconds;
    return ask_daemon(client, lookup, (kg_request){.deadline = kg_now() + seconds, .patient = true},
                      kernel);
}
