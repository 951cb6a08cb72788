#include "daemon/changes.h"

#include "core/util.h"
#include "daemon/answer.h"
#include "daemon/interest.h"

/* How far behind the database the cache may be. Under load, checks begin at half of this and so
 * hold nothing up; when idle there are none. */
#define LEASE_SECONDS 0.002

enum { MAX_CHANGED = 64 };

static kg_lane checker;

static struct {
    kg_errand errand;
    double began;
    int64_t revision;
    int count; /* over MAX_CHANGED stands for every key */
    kg_id changed[MAX_CHANGED];
} check = {.revision = -1};

static bool checking;
static double checked_at;
static uint64_t seen;
static void (*on_checked)(void);

static kgen_status note_change(const kg_key *key, void *context) {
    (void)context;
    if (key && check.count < MAX_CHANGED)
        check.changed[check.count++] = kg_id_of(key);
    else
        check.count = MAX_CHANGED + 1;
    return KGEN_OK;
}

static kgen_status read_changes(kg_errand *errand, kg_lane *lane) {
    (void)errand;
    kg_db *db;
    KG_TRY(kg_lane_db(lane, &db));
    return kg_db_each_change(db, &check.revision, note_change, NULL);
}

void kg_changes_apply(const kg_id *id) {
    seen++;
    kg_cache_forget(id);
    kg_interests_recheck(id);
}

/* While the database cannot be read, what is cached is still the best there is. */
static void changes_read(kg_errand *errand, kgen_status status) {
    (void)errand;
    (void)status;
    checking = false;
    checked_at = check.began;
    if (check.count > MAX_CHANGED)
        kg_changes_apply(NULL);
    else
        for (int i = 0; i < check.count; i++)
            kg_changes_apply(&check.changed[i]);
    on_checked();
}

void kg_changes_check(void) {
    if (checking || kg_daemon_settings.frozen || kg_daemon_stopping)
        return;
    checking = true;
    check.errand = (kg_errand){.run = read_changes, .done = changes_read};
    check.began = kg_now();
    check.count = 0;
    kg_lane_send(&checker, &check.errand, NULL);
}

void kg_changes_start(void (*checked)(void)) {
    on_checked = checked;
    kg_changes_check();
}

bool kg_changes_cover(double arrived) {
    if (arrived - checked_at > LEASE_SECONDS / 2)
        kg_changes_check();
    return arrived - checked_at <= LEASE_SECONDS || !checking;
}

uint64_t kg_changes_seen(void) {
    return seen;
}
