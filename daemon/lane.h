/* A lane is a thread with its own database connection and tuners. It runs the loop's errands, one
 * at a time, and hands each back. */
#ifndef KG_DAEMON_LANE_H
#define KG_DAEMON_LANE_H

#include "daemon/peer.h"
#include "tuner/tuner.h"

typedef struct kg_lane kg_lane;
typedef struct kg_errand kg_errand;

/* The first member of whatever holds the errand's input and output. */
struct kg_errand {
    kgen_status (*run)(kg_errand *errand, kg_lane *lane); /* on the lane */
    void (*done)(kg_errand *errand, kgen_status status);  /* on the loop, with run's message */
    kg_lane *lane;
    uint64_t rank, round;
    kgen_status status;
    char *error;
    kg_errand *prev, *next;
};

enum { KG_LANE_TUNERS = 4 };

/* All zero to begin with. The thread starts with its first errand. */
struct kg_lane {
    bool started;
    bool only_reads;  /* its errands are short, and write nothing */
    int unannounced;  /* errands sent since it was last woken */
    bool computes;    /* its errands keep processors busy for long */
    bool works_ahead; /* its compiles are counted apart */
    int errands;      /* sent, and not yet done */
    uv_thread_t thread;
    uv_mutex_t mutex;
    uv_cond_t wake;
    kg_errand *queue;
    uint64_t round;
    uint64_t rank; /* of the errand last begun */
    kg_lane *next;
    /* The thread's own. */
    kg_db *db;
    struct kg_lane_tuner {
        kg_tuner *tuner;
        char model[KG_MODEL_SIZE];
        kg_tuner_counters counted;
    } tuners[KG_LANE_TUNERS]; /* the latest used first */
};

void kg_lanes_start(uv_loop_t *loop);

/* Once kg_daemon_stopping is set: ends every thread, and hands back every errand. */
void kg_lanes_stop(void);

/* Peers take turns, however many errands each has sent. The daemon's own, with no peer, go next. */
void kg_lane_send(kg_lane *lane, kg_errand *errand, kg_peer *peer);

/* Must follow kg_lane_send before the loop next waits. */
void kg_lanes_wake(void);

/* For `run`. A lane serves one device, so its targets differ only in their threads. */
kgen_status kg_lane_db(kg_lane *lane, kg_db **db);
kgen_status kg_lane_tuner(kg_lane *lane, const kg_target *target, kg_tuner **tuner);

#endif
