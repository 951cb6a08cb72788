#include "daemon/interest.h"

#include "daemon/answer.h"
#include "daemon/call.h"

#include <stdlib.h>
#include <utlist.h>

enum { MAX_INTERESTS = 16384 }; /* for each peer; the oldest gives way */

kg_lane kg_chore_lane;

typedef struct kg_interest kg_interest;

typedef struct {
    kg_errand errand;
    kg_subject *subject;
    bool reading, read_again;
    uint64_t stored_edition;
    kg_interest *interests;
    UT_hash_handle hh;
} topic;

struct kg_interest {
    topic *about;
    kg_peer *peer;
    uint64_t edition;
    int64_t cost;             /* charged to the peer */
    kg_interest *prev, *next; /* in its topic */
    UT_hash_handle hh;        /* in its peer, by topic */
};

static topic *topics;

static topic *find_topic(const kg_id *id) {
    topic *found;
    HASH_FIND(hh, topics, id, sizeof *id, found);
    return found;
}

static void free_if_unused(topic *about) {
    if (about->interests || about->reading)
        return;
    HASH_DEL(topics, about);
    kg_subject_release(about->subject);
    free(about);
}

static void remove_interest(kg_interest *interest) {
    HASH_DEL(interest->peer->interests, interest);
    DL_DELETE(interest->about->interests, interest);
    kg_peer_charge(interest->peer, -interest->cost);
    free(interest);
}

static void drop_oldest(kg_peer *peer) {
    topic *about = peer->interests->about;
    remove_interest(peer->interests);
    free_if_unused(about);
}

void kg_interest_add(kg_peer *peer, kg_subject *subject, uint64_t edition) {
    if (peer->closed)
        return;
    if (HASH_COUNT(peer->interests) == MAX_INTERESTS)
        drop_oldest(peer);
    int64_t cost = sizeof(kg_interest);
    topic *about = find_topic(&subject->id);
    if (!about) {
        about = kg_allocate(sizeof *about);
        about->subject = kg_subject_hold(subject);
        HASH_ADD_KEYPTR(hh, topics, &subject->id, sizeof subject->id, about);
        cost += (int64_t)(sizeof *about + subject->bytes);
    }
    kg_interest *interest;
    HASH_FIND_PTR(peer->interests, &about, interest);
    if (!interest) {
        interest = kg_allocate(sizeof *interest);
        *interest = (kg_interest){.about = about, .peer = peer, .cost = cost};
        HASH_ADD_PTR(peer->interests, about, interest);
        DL_APPEND(about->interests, interest);
        kg_peer_charge(peer, cost);
    }
    interest->edition = edition;
}

void kg_interests_drop(kg_peer *peer) {
    while (peer->interests)
        drop_oldest(peer);
}

bool kg_interests_exist(void) {
    return topics != NULL;
}

static void announce(topic *about, uint64_t edition) {
    char params[64];
    snprintf(params, sizeof params, "{\"key\":\"%s\"}", about->subject->id.hex);
    kg_interest *interest, *next;
    DL_FOREACH_SAFE(about->interests, interest, next) {
        if (edition != 0 && edition != interest->edition) {
            kg_notify(interest->peer, "improved", params);
            remove_interest(interest);
        }
    }
    free_if_unused(about);
}

void kg_interests_announce(const kg_id *id, uint64_t edition) {
    topic *about = find_topic(id);
    if (about)
        announce(about, edition);
}

static kgen_status read_edition(kg_errand *errand, kg_lane *lane) {
    topic *about = (topic *)errand;
    kg_db *db;
    kg_winner *winner;
    KG_TRY(kg_lane_db(lane, &db));
    KG_TRY(kg_db_get_winner(db, &about->subject->key, &winner));
    about->stored_edition = winner ? kg_edition_of(winner) : 0;
    free(winner);
    return KGEN_OK;
}

static void recheck(topic *about);

static void edition_read(kg_errand *errand, kgen_status status) {
    topic *about = (topic *)errand;
    about->reading = false;
    if (about->read_again && !kg_daemon_stopping)
        recheck(about);
    else
        announce(about, status == KGEN_OK ? about->stored_edition : 0);
}

static void recheck(topic *about) {
    about->read_again = about->reading;
    if (about->reading)
        return;
    about->reading = true;
    about->errand = (kg_errand){.run = read_edition, .done = edition_read};
    kg_lane_send(&kg_chore_lane, &about->errand, NULL);
}

void kg_interests_recheck(const kg_id *id) {
    topic *about = id ? find_topic(id) : topics;
    for (; about; about = id ? NULL : about->hh.next)
        recheck(about);
}
