#include "tuner/worker/turn.h"

#include "core/paths.h"
#include "core/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Locking needs only read access. In a sticky folder, O_CREAT is refused on another's file. */
static int open_lock(const char *device, const char *suffix) {
    const char *folder = getenv("KGEN_LOCK_DIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kgen-%s.%s", folder && *folder ? folder : "/dev/shm", device,
             suffix);
    (void)kg_make_parents(path);
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int file = open(path, flags | O_CREAT | O_EXCL, 0444);
    if (file < 0)
        return open(path, flags);
    fchmod(file, 0444);
    return file;
}

/* Where the file cannot be had or locked, there is nobody to wait for. */
static bool lock_by(int file, int mode, double deadline) {
    while (flock(file, mode | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (kg_now() >= deadline)
            return false;
        usleep(500);
    }
    return true;
}

/* Whoever waits holds the queue, so the process that just had a turn cannot take the next too. */
kg_turn kg_turn_take(const char *device, bool alone, double patience) {
    double deadline = kg_now() + patience;
    int queue = open_lock(device, "queue");
    kg_turn turn = {.file = open_lock(device, "lock")};
    lock_by(queue, LOCK_EX, deadline);
    turn.missed = !lock_by(turn.file, alone ? LOCK_EX : LOCK_SH, deadline);
    if (queue >= 0)
        close(queue);
    return turn;
}

void kg_turn_end(kg_turn turn) {
    if (turn.file >= 0)
        close(turn.file);
}
