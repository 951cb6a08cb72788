/* kgen-bench: kgen beside its peers, on the same buffers and threads. */
#ifndef KG_BENCH_BENCH_H
#define KG_BENCH_BENCH_H

#include "bench/peers/peer.h"
#include "db/db.h"
#include "tuner/cli/describe.h"

enum { KG_MAX_PEERS = 8 };

typedef struct {
    int count;
    const kg_peer *peers[KG_MAX_PEERS];
} kg_field;

/* One problem's result. The arrays follow the field. */
typedef struct {
    kg_problem problem;
    kg_phrase class_name;
    double kgen_us;
    double peer_us[KG_MAX_PEERS];   /* 0 where the peer has no time */
    kg_phrase faults[KG_MAX_PEERS]; /* why not, unless the problem is simply not the peer's */
} kg_outcome;

/* peers.c. Says on standard error which of the device's peers are missing. */
void kg_field_load(kg_device *device, kg_field *field);

/* contest.c. Verifies a winner and each peer, and times them in turns. */
kgen_status kg_contest(kg_device *device, kg_db *db, const kg_winner *winner, const kg_field *field,
                       kg_outcome *outcome);

/* table.c */
cJSON *kg_outcome_to_json(const kg_field *field, const kg_outcome *outcome,
                          const kg_winner *winner);
void kg_print_heading(const kg_field *field, const char *model, int width);
void kg_print_outcome(const kg_field *field, const kg_outcome *outcome, int width, bool simulated);
void kg_print_summary(const kg_field *field, const kg_outcome outcomes[], size_t count);

#endif
