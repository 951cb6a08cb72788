/* The state of one tuning: every tiling tried, and what it costs to try one. */
#ifndef KG_TUNER_CONTEST_H
#define KG_TUNER_CONTEST_H

#include "tuner/job.h"

enum { KG_MAX_ENTRIES = 544 };

#define KG_NOWHERE SIZE_MAX

typedef struct {
    kg_build build;
    size_t place; /* in the space, or KG_NOWHERE */
    bool verified;
    bool repeat;      /* the same code and plan as an earlier entry */
    kg_timing timing; /* all 0 until timed, and after a failure */
    char *failure;
    bool is_wrong; /* any other failure may be the machine's fault */
} kg_entry;

typedef struct {
    kg_job job;
    kg_task task;
    double budget;
    double end; /* of the budget; the job's own deadline is later until something is verified */
    kg_entry *entries[KG_MAX_ENTRIES];
    int count;
    kg_entry *incumbent;
    kg_entry *best, *best_verified;
    double verify_seconds; /* of the latest verification */
    kgen_status last_failure;
    char last_cause[KG_ERROR_SIZE];
} kg_contest;

/* Adds an entry and starts its compile. */
kgen_status kg_contest_enter(kg_contest *contest, const kg_tiling *tiling, size_t place,
                             kg_entry **entry);

/* Finishes the compile, times the entry, and verifies it where that is cheap or needed. */
kgen_status kg_contest_try(kg_contest *contest, kg_entry *entry);

/* These three record a failure in the entry. They fail only where the whole tuning must stop. */
kgen_status kg_contest_verify(kg_contest *contest, kg_entry *entry);
kgen_status kg_contest_time(kg_contest *contest, kg_entry *entry, int samples, double give_up_us,
                            kg_timing *timing);
kgen_status kg_contest_fail(kg_contest *contest, kg_entry *entry, kgen_status status);

/* The most memory that operands and workspace may take. */
double kg_contest_memory_cap(const kg_contest *contest);

/* What the operands take, with their copies for cold-cache timing. */
double kg_contest_operand_bytes(const kg_contest *contest);

/* The seconds to keep for the final. */
double kg_final_seconds(const kg_contest *contest);

/* Races the best entries, and verifies the winner. `facts` gets its time and whether that is
 * provisional. Needs a verified entry to fall back on. */
kgen_status kg_final(kg_contest *contest, kg_entry **winner, kg_winner *facts);

kgen_status kg_contest_store_trials(kg_contest *contest);
void kg_contest_free_entries(kg_contest *contest);

#endif
