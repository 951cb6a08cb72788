/* Asks the daemon for a kernel and loads it. */
#ifndef KG_CLIENT_REQUEST_H
#define KG_CLIENT_REQUEST_H

#include "client/client.h"

typedef struct {
    const kg_problem *problem;
    const kgen_get_options *options;
    uint64_t uses; /* lookups since the daemon last heard of this problem */
    double deadline;
    bool patient; /* worth starting a daemon for, or waiting while one restarts */
} kg_request;

/* `topic` is where news of a better kernel will come. */
kgen_status kg_request_program(kgen_client *client, const kg_request *request, kg_program **program,
                               unsigned *topic);

#endif
