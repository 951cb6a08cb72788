#include "core/paths.h"

#include <errno.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* An empty variable counts as unset. */
static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

bool kg_user_is_trusted(uid_t user) {
    if (user == geteuid() || user == 0)
        return true;
    char strings[4096];
    struct passwd entry, *found = NULL;
    getpwnam_r(KG_SERVICE_ACCOUNT, &entry, strings, sizeof strings, &found);
    return found && found->pw_uid == user;
}

kgen_status kg_path_format(char path[PATH_MAX], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return kg_fail(KGEN_LIMIT, "the path %.60s... is over %d bytes", path, PATH_MAX - 1);
    return KGEN_OK;
}

kgen_status kg_listen_path(char path[PATH_MAX]) {
    const char *chosen = setting("KGEN_SOCKET");
    if (chosen)
        return kg_path_format(path, "%s", chosen);
    /* Batch jobs and su inherit a runtime folder that is missing, or is another user's. */
    const char *runtime = setting("XDG_RUNTIME_DIR");
    struct stat folder;
    if (runtime && stat(runtime, &folder) == 0 && folder.st_uid == geteuid())
        return kg_path_format(path, "%s/kgen/kgen.sock", runtime);
    return kg_path_format(path, "/tmp/kgen-%u/kgen.sock", (unsigned)geteuid());
}

kgen_status kg_connect_path(char path[PATH_MAX], bool *own) {
    bool chosen = setting("KGEN_SOCKET") != NULL;
    bool system_wide = !chosen && access(KG_SYSTEM_SOCKET, W_OK) == 0;
    if (own)
        *own = !chosen && !system_wide;
    return system_wide ? kg_path_format(path, KG_SYSTEM_SOCKET) : kg_listen_path(path);
}

kgen_status kg_database_path(char path[PATH_MAX]) {
    const char *chosen = setting("KGEN_DB");
    const char *state = setting("XDG_STATE_HOME");
    const char *home = setting("HOME");
    if (chosen)
        return kg_path_format(path, "%s", chosen);
    if (state)
        return kg_path_format(path, "%s/kgen/kgen.db", state);
    if (home)
        return kg_path_format(path, "%s/.local/state/kgen/kgen.db", home);
    return kg_fail(KGEN_INVALID, "HOME is not set; name the database with --db or KGEN_DB");
}

kgen_status kg_socket_address(const char *path, struct sockaddr_un *address) {
    size_t length = strlen(path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length == 0)
        return kg_fail(KGEN_INVALID, "the socket path is empty");
    if (length >= sizeof address->sun_path)
        return kg_fail(KGEN_LIMIT, "the socket path is too long (%zu bytes, at most %zu): %s",
                       length, sizeof address->sun_path - 1, path);
    memcpy(address->sun_path, path, length);
    return KGEN_OK;
}

kgen_status kg_make_parents(const char *path) {
    char folder[PATH_MAX];
    KG_TRY(kg_path_format(folder, "%s", path));
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0700) != 0 && errno != EEXIST)
            return kg_fail_errno(errno == EACCES ? KGEN_PERMISSION : KGEN_SYSTEM,
                                 "cannot create the folder %s", folder);
        *slash = '/';
    }
    return KGEN_OK;
}
