#include "daemon/listen.h"

#include "core/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { LINGER_MS = 2000 };

static struct sockaddr_un address;
static int listener = -1;
static bool bound;

const char *kg_listen_name(void) {
    return address.sun_path;
}

static kgen_status inherit(int count) {
    listener = SD_LISTEN_FDS_START;
    socklen_t size = sizeof address - 1;
    if (count != 1 || sd_is_socket_unix(listener, SOCK_STREAM, 1, NULL, 0) <= 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0 || !address.sun_path[0])
        return kg_fail(KGEN_INVALID, "socket activation must pass one Unix stream socket, by path");
    /* systemd's default mode lets everyone in. */
    struct stat file;
    if (stat(address.sun_path, &file) == 0 && (file.st_mode & S_IWOTH) &&
        chmod(address.sun_path, 0600) != 0)
        return kg_fail(KGEN_PERMISSION, "%s is open to every user; give it SocketMode=0660",
                       address.sun_path);
    return fcntl(listener, F_SETFL, O_NONBLOCK) == 0 ? KGEN_OK
                                                     : kg_fail_errno(KGEN_SYSTEM, "fcntl");
}

static kgen_status already_served(void) {
    return kg_fail(KGEN_CONNECTION, "another daemon is already running on %s", address.sun_path);
}

/* The lock settles which of two daemons that start together may replace a dead one's socket. It
 * ends with the process, whereas flock's would live on in a worker that was just being started. */
static kgen_status lock_path(const char *path) {
    char name[PATH_MAX];
    KG_TRY(kg_path_format(name, "%s.lock", path));
    int fd = open(name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot create %s", name);
    if (lockf(fd, F_TLOCK, 0) == 0 || (errno != EAGAIN && errno != EACCES))
        return KGEN_OK;
    close(fd);
    return already_served();
}

/* Whoever owns the folder can put another socket in the place of ours. */
static kgen_status check_folder(const char *path) {
    char name[PATH_MAX];
    const char *slash = strrchr(path, '/');
    KG_TRY(kg_path_format(name, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path));
    struct stat folder;
    if (stat(name, &folder) != 0)
        return kg_fail_errno(KGEN_SYSTEM, "the folder of %s", path);
    if (geteuid() != 0 && !kg_user_is_trusted(folder.st_uid))
        return kg_fail(KGEN_PERMISSION, "the folder of %s belongs to user %u", path,
                       (unsigned)folder.st_uid);
    return KGEN_OK;
}

/* A killed daemon's socket stays open in a worker that it was starting, up to that worker's exec.
 * Connections made meanwhile are then reset. */
static bool is_reset_soon(int probe) {
    struct pollfd watched = {.fd = probe};
    return poll(&watched, 1, LINGER_MS) > 0 && (watched.revents & POLLERR);
}

/* A socket that systemd holds has no lock, so only a connection shows whether one is dead. */
static kgen_status remove_if_dead(const char *path) {
    struct stat file;
    if (lstat(path, &file) != 0)
        return KGEN_OK;
    if (!S_ISSOCK(file.st_mode))
        return kg_fail(KGEN_INVALID, "%s exists and is not a socket", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot create a socket");
    bool dead = connect(probe, (struct sockaddr *)&address, sizeof address) == 0
                    ? is_reset_soon(probe)
                    : errno == ECONNREFUSED;
    close(probe);
    if (!dead)
        return already_served();
    return unlink(path) == 0 ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot replace %s", path);
}

kgen_status kg_listen_claim(const char *path) {
    int inherited = sd_listen_fds(1);
    if (inherited > 0)
        return inherit(inherited);
    char usual[PATH_MAX];
    if (!path) {
        KG_TRY(kg_listen_path(usual));
        path = usual;
    }
    KG_TRY(kg_socket_address(path, &address));
    KG_TRY(kg_make_parents(path));
    KG_TRY(check_folder(path));
    KG_TRY(lock_path(path));
    return remove_if_dead(path);
}

static kgen_status open_to_group(const char *name) {
    const struct group *group = getgrnam(name);
    if (!group)
        return kg_fail(KGEN_INVALID, "there is no group \"%s\"", name);
    if (chown(address.sun_path, (uid_t)-1, group->gr_gid) != 0 ||
        chmod(address.sun_path, 0660) != 0)
        return kg_fail_errno(KGEN_PERMISSION, "cannot give the socket to the group \"%s\"", name);
    return KGEN_OK;
}

static kgen_status bind_socket(const char *group) {
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot create a socket");
    mode_t mask = umask(0177);
    bound = bind(listener, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (!bound || listen(listener, SOMAXCONN) != 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot listen on %s", address.sun_path);
    return group ? open_to_group(group) : KGEN_OK;
}

kgen_status kg_listen_start(const char *group, int *fd) {
    KG_TRY(listener < 0 ? bind_socket(group) : KGEN_OK);
    *fd = listener;
    return KGEN_OK;
}

void kg_listen_stop(void) {
    if (bound)
        unlink(address.sun_path);
    if (listener >= 0)
        close(listener);
    bound = false;
    listener = -1;
}
