/* The database as a file: where it lies, who may write it, and moving a damaged one. */
#include "core/paths.h"
#include "core/util.h"
#include "db/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

/* statfs types of the file systems that several machines may share. */
static const uint32_t network[] = {
    0x00006969, /* NFS */
    0x0000517b, /* SMB */
    0xfe534d42, /* SMB2 */
    0xff534d42, /* CIFS */
    0x0bd00bd0, /* Lustre */
    0x47504653, /* GPFS */
    0x19830326, /* BeeGFS */
    0x18031977, /* WekaFS */
    0xaad7aaea, /* PanFS */
    0x00c36400, /* Ceph */
    0x5346414f, /* AFS */
    0x6b414653, /* kAFS */
    0x01021997, /* 9P */
    0x01161970, /* GFS2 */
    0x7461636f, /* OCFS2 */
    0x65735546, /* FUSE */
};

bool kg_db_on_network(const char *path) {
    const char *forced = getenv("KGEN_DB_NETWORK");
    if (forced && strcmp(forced, "1") == 0)
        return true;
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
    for (int i = 0; i < KG_COUNT(network); i++)
        if ((uint32_t)system.f_type == network[i])
            return true;
    return false;
}

bool kg_db_has_log(const char *path) {
    char log[PATH_MAX];
    return kg_path_format(log, "%s-wal", path) == KGEN_OK && access(log, F_OK) == 0;
}

kgen_status kg_db_check_owner(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return kg_fail_errno(KGEN_DATABASE, "database %s", path);
    if (geteuid() != 0 && !kg_user_is_trusted(file.st_uid))
        return kg_fail(KGEN_PERMISSION,
                       "the database %s belongs to user %u, and holds code that would be run as "
                       "you; import it into your own instead",
                       path, (unsigned)file.st_uid);
    mode_t others = S_IWGRP | S_IWOTH;
    if ((file.st_mode & others) && chmod(path, file.st_mode & ALLPERMS & ~others) != 0 &&
        errno != EROFS)
        return kg_fail_errno(KGEN_PERMISSION, "cannot stop others writing the database %s", path);
    return KGEN_OK;
}

/* Tells a damaged database of ours from some other file that was named by mistake. */
static bool was_ours(int fd, const char *path) {
    static const char magic[] = "SQLite format 3", table[] = "CREATE TABLE winners";
    char start[8192] = "";
    ssize_t size = pread(fd, start, sizeof start, 0);
    if (memcmp(start + 68, KG_DB_APPLICATION_ID, 4) == 0 ||
        (size > 0 && memmem(start, (size_t)size, table, strlen(table))))
        return true;
    const char *extension = strrchr(path, '.');
    bool other_database = size >= 72 && memcmp(start, magic, sizeof magic) == 0;
    return !other_database && extension &&
           (strcmp(extension, ".db") == 0 || strncmp(extension, ".sqlite", 7) == 0);
}

static kgen_status move_files(const char *path, char aside[PATH_MAX]) {
    int number = 0;
    do
        KG_TRY(kg_path_format(aside, "%s.damaged-%d", path, ++number));
    while (access(aside, F_OK) == 0);
    /* The main file goes last, so that a new one never meets the old one's log. */
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", ""};
    for (int i = 0; i < KG_COUNT(suffixes); i++) {
        char from[PATH_MAX], to[PATH_MAX];
        KG_TRY(kg_path_format(from, "%s%s", path, suffixes[i]));
        KG_TRY(kg_path_format(to, "%s%s", aside, suffixes[i]));
        if (rename(from, to) != 0 && errno != ENOENT)
            return kg_fail_errno(KGEN_DATABASE, "cannot set the damaged database %s aside", from);
    }
    return KGEN_OK;
}

kgen_status kg_db_set_aside(const kg_db *db, char aside[PATH_MAX]) {
    aside[0] = '\0';
    char path[PATH_MAX];
    struct stat now;
    /* Closing a descriptor drops this process's SQLite locks, so open only the damaged file. */
    if (!realpath(db->path, path) || stat(path, &now) != 0 || now.st_ino != db->file.st_ino)
        return KGEN_OK;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? KGEN_OK : kg_fail_errno(KGEN_DATABASE, "database %s", path);
    flock(fd, LOCK_EX); /* of those that met the damage, one moves the file */
    kgen_status status = KGEN_OK;
    if (stat(path, &now) == 0 && now.st_ino == db->file.st_ino)
        status =
            was_ours(fd, path)
                ? move_files(path, aside)
                : kg_fail(KGEN_DATABASE, "%s is not a kgen database; it was left untouched", path);
    close(fd);
    return status;
}
