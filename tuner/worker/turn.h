/* Turns on a device, among all processes and users of a machine. A timing has the device to itself;
 * compiles share the CPU. The locks are files in KGEN_LOCK_DIR, or else in /dev/shm. */
#ifndef KG_TUNER_WORKER_TURN_H
#define KG_TUNER_WORKER_TURN_H

#include <stdbool.h>

typedef struct {
    int file;
    bool missed; /* somebody else has the device */
} kg_turn;

/* Gives up after `patience` seconds, so that a stopped process holds nobody up for good. */
kg_turn kg_turn_take(const char *device, bool alone, double patience);
void kg_turn_end(kg_turn turn);

#endif
