/* What passes between a tuner and a worker. Both are the same program, so a message is a struct as
 * it lies in memory, followed by `payload_size` bytes. */
#ifndef KG_TUNER_WORKER_PROTOCOL_H
#define KG_TUNER_WORKER_PROTOCOL_H

#include "device/compile.h"
#include "device/testbed.h"

#define KG_WORKER_NAME "kgen-worker"

enum { KG_WORKER_SOCKET = 3 };

typedef enum {
    KG_LIST_DEVICES,    /* -> an array of targets */
    KG_DESCRIBE_DEVICE, /* `text` is its name -> a target */
    KG_NAME_COMPILER,   /* -> the name */
    KG_COMPILE,         /* source, with `text` as the options -> code */
    KG_VERIFY,          /* code */
    KG_TIME,            /* code */
    KG_RESET            /* opens the device and frees any operands; has no reply */
} kg_request_kind;

typedef struct {
    kg_request_kind kind;
    kg_target target;
    char text[256];
    double patience; /* seconds to wait for a turn on the device */
    kg_problem problem;
    kg_plan plan;
    bool cold;
    int samples;       /* the most to take */
    double give_up_us; /* a kernel slower than this gets no more samples; 0 for no limit */
    size_t payload_size;
} kg_request;

typedef struct {
    /* An interim reply: waiting and setting up are over, and what follows may hang. */
    bool begun;
    kgen_status status;
    char message[KG_ERROR_SIZE];
    kg_resources resources;
    double time_us; /* the best sample */
    bool busy;      /* something else used the device during it */
    size_t payload_size;
} kg_reply;

/* Both return false where the other side has gone, or has stalled past the socket's timeout. */
bool kg_send_message(int socket, const void *head, size_t size, const kg_bytes *payload);
bool kg_receive_bytes(int socket, void *data, size_t size);

/* The payload ends with an extra NUL. */
bool kg_receive_payload(int socket, size_t size, kg_bytes *payload);

#endif
