/* The database as a file: where it lies, who may write it, and moving a damaged one. */
#include "core/paths.h"
#include "core/util.h"
#include "db/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OUR_ATTRIBUTE "user.kgen"

enum { PAGE_BYTES = 4096 };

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

void kg_db_mark_as_ours(const char *path) {
    setxattr(path, OUR_ATTRIBUTE, "", 0, 0); /* where there are no attributes, contents must do */
}

/* Whole pages that hold our schema or a tiling. An export or an SQL dump has no zero byte. */
static bool holds_our_pages(int fd, size_t size) {
    static const char *const signs[] = {"indexwinners_by_code", "{\"kernel\":\""};
    const char *bytes =
        size % PAGE_BYTES ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool found = false;
    for (int i = 0; i < KG_COUNT(signs); i++)
        found = found || memmem(bytes, size, signs[i], strlen(signs[i]));
    /* An archive of our files holds the same signs. */
    bool archive = memcmp(bytes + 257, "ustar", 5) == 0;
    found = found && !archive && memchr(bytes, '\0', size);
    munmap((void *)bytes, size);
    return found;
}

/* Tells a damaged database of ours from some other file that was named by mistake. */
static bool was_ours(int fd, const char *path, size_t size) {
    char header[72] = "";
    if (pread(fd, header, sizeof header, 0) < 0)
        return false;
    return memcmp(header + 68, KG_DB_APPLICATION_ID, 4) == 0 ||
           fgetxattr(fd, OUR_ATTRIBUTE, NULL, 0) >= 0 || strcmp(basename(path), "kgen.db") == 0 ||
           holds_our_pages(fd, size);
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
        status = was_ours(fd, path, (size_t)now.st_size)
                     ? move_files(path, aside)
                     : kg_fail(KGEN_DATABASE,
                               "%s is not a kgen database, or is damaged past recognition; it was "
                               "left untouched, so move it or name another",
                               path);
    close(fd);
    return status;
}
