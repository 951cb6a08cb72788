#include "core/paths.h"
#include "db/internal.h"
#include "tests/db/store.h"

#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static int writes_left, write_error;

static ssize_t failing_write(int fd, const void *data, size_t size, off_t offset) {
    if (writes_left-- > 0)
        return pwrite(fd, data, size, offset);
    errno = write_error;
    return -1;
}

/* Every write after the next `count` fails; a negative count mends the disk. */
static void fail_writes_after(int count, int error) {
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    writes_left = count;
    write_error = error;
    system->xSetSystemCall(system, "pwrite64",
                           count < 0 ? NULL : (sqlite3_syscall_ptr)failing_write);
}

/* Returns how many of its four steps were acknowledged. */
static int run_steps(const char *path, const char *source) {
    kg_db *db;
    kg_import_report report;
    int done = kg_db_open(path, &db) == KGEN_OK;
    done += done == 1 && put_sample(db, 1, 16, "a", 1) == KGEN_OK;
    done += done == 2 && kg_db_import(db, &source, 1, NULL, false, &report) == KGEN_OK;
    done += done == 3 && put_sample(db, 2, 16, "a", 1) == KGEN_OK;
    kg_db_close(db);
    return done;
}

static void fail_each_write(int error, const char *words) {
    kg_db *source = fresh_db();
    assert_ok(put_sample(source, 10, 4, "b", 1));
    assert_ok(put_sample(source, 11, 4, "b", 1));
    int count = 0;
    for (bool reached = true; reached; count++) {
        char path[PATH_MAX];
        fresh_path("db", path);
        fail_writes_after(count, error);
        int done = run_steps(path, kg_db_path(source));
        reached = writes_left < 0;
        fail_writes_after(-1, 0);
        if (done > 0 && done < 4)
            assert_fails(KGEN_DATABASE, KGEN_DATABASE, words);
        assert_intact(path);
        kg_db *db;
        assert_ok(kg_db_open(path, &db));
        assert_true(done < 2 || stored_tile(db, 1) == 16);
        assert_true(done < 3 || stored_tile(db, 10) == 4);
        assert_true(done < 4 || stored_tile(db, 2) == 16);
        assert_int_equal(stored_tile(db, 10), stored_tile(db, 11));
        kg_db_close(db);
    }
    assert_true(count > 20);
    kg_db_close(source);
}

static void a_full_disk_at_each_write_loses_nothing(void **state) {
    (void)state;
    fail_each_write(ENOSPC, "disk is full");
}

static void an_error_at_each_write_loses_nothing_on_a_network(void **state) {
    (void)state;
    setenv("KGEN_DB_NETWORK", "1", 1);
    fail_each_write(EIO, "I/O error");
    kg_db *db = fresh_db();
    unsetenv("KGEN_DB_NETWORK");
    assert_ok(put_sample(db, 1, 16, "a", 1));
    char log[PATH_MAX];
    assert_ok(kg_path_format(log, "%s-wal", kg_db_path(db)));
    assert_int_not_equal(access(log, F_OK), 0);
    kg_db_close(db);
}

static void assert_succeeds(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static _Noreturn void write_range(const char *path, int first, int last,
                                  volatile int *acknowledged) {
    kg_db *db;
    kgen_status status = kg_db_open(path, &db);
    for (int m = first; status == KGEN_OK && m <= last; m++)
        if ((status = put_sample(db, m, 16, "a", 1)) == KGEN_OK)
            *acknowledged = m;
    if (status != KGEN_OK)
        fprintf(stderr, "%s\n", kg_error_message());
    kg_db_close(db);
    _exit((int)status);
}

static void write_in_parallel(const char *path) {
    enum { WRITERS = 12, EACH = 4 };
    pid_t children[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        if ((children[i] = fork()) == 0)
            write_range(path, 1 + i * EACH, (i + 1) * EACH, &(int){0});
    for (int i = 0; i < WRITERS; i++)
        assert_succeeds(children[i]);
    kg_db *db;
    assert_ok(kg_db_open(path, &db));
    for (int m = 1; m <= WRITERS * EACH; m++)
        assert_int_equal(stored_tile(db, m), 16);
    kg_db_close(db);
    assert_intact(path);
}

static void parallel_jobs_create_and_recover_one_file(void **state) {
    (void)state;
    for (int round = 0; round < sweep_length(6); round++) {
        char path[PATH_MAX];
        fresh_path("db", path);
        char page[4096] = "what is left of a database: {\"kernel\":\"test\"}";
        if (round % 3 == 1)
            write_file(path, page, sizeof page);
        setenv("KGEN_DB_NETWORK", round % 3 == 2 ? "1" : "0", 1);
        write_in_parallel(path);
    }
    unsetenv("KGEN_DB_NETWORK");
}

static void a_killed_writer_loses_nothing_acknowledged(void **state) {
    (void)state;
    char path[PATH_MAX];
    fresh_path("db", path);
    int *acknowledged =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = 1;
    for (int round = 0; round < sweep_length(30) || *acknowledged == 0; round++) {
        int first = *acknowledged + 1;
        pid_t child = fork();
        if (child == 0)
            write_range(path, first, INT_MAX / 1000, acknowledged);
        usleep((useconds_t)kg_random_between(&seed, 0, 20000));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        kg_db *db;
        assert_ok(kg_db_open(path, &db));
        for (int m = 1; m <= *acknowledged; m += m < first ? 16 : 1)
            assert_int_equal(stored_tile(db, m), 16);
        kg_db_close(db);
        assert_intact(path);
    }
    munmap(acknowledged, sizeof(int));
}

static void assert_holds(const char *path, kg_bytes wanted) {
    kg_bytes found = read_file(path);
    assert_int_equal(found.size, wanted.size);
    assert_memory_equal(found.data, wanted.data, wanted.size);
    free(found.data);
    free(wanted.data);
}

static kgen_status ignore(const kg_winner *winner, void *context) {
    (void)winner;
    (void)context;
    return KGEN_OK;
}

static int64_t page_of_winners(kg_db *db) {
    int64_t page = 0;
    assert_ok(kg_sql_integer(db, "SELECT rootpage FROM sqlite_master WHERE name = 'winners'", NULL,
                             &page));
    return page - 1;
}

static void a_damaged_file_is_set_aside(void **state) {
    (void)state;
    enum { PAGE = 4096, HEADER = 0, CUT, TABLE };
    for (int kind = HEADER; kind <= TABLE; kind++) {
        char path[PATH_MAX], aside[PATH_MAX];
        fresh_path("store", path);
        assert_ok(kg_path_format(aside, "%s.damaged-1", path));
        kg_db *db;
        assert_ok(kg_db_open(path, &db));
        assert_ok(put_sample(db, 1, 16, "a", 1));
        assert_ok(
            kg_db_write_one(db, "INSERT INTO code VALUES (9, 'last', zeroblob(20000))", NULL));
        int64_t page = kind == TABLE ? page_of_winners(db) : 0;
        kg_db_close(db);
        kg_bytes bytes = read_file(path);
        if (kind == CUT)
            bytes.size -= PAGE;
        else
            memset((char *)bytes.data + page * PAGE, 0x55, 100);
        unlink(path); /* so that only its contents tell whose it is */
        write_file(path, bytes.data, bytes.size);

        assert_ok(kg_db_open(path, &db));
        assert_ok(kg_db_each_winner(db, NULL, ignore, NULL));
        assert_int_equal(stored_tile(db, 1), kind == CUT ? 16 : 0);
        assert_ok(put_sample(db, 2, 16, "a", 1));
        kg_db_close(db);
        assert_intact(path);
        assert_holds(aside, bytes);
    }
}

static void assert_refused_untouched(const char *path, const char *words) {
    kg_bytes before = read_file(path);
    kg_db *db;
    assert_fails(kg_db_open(path, &db), KGEN_DATABASE, words);
    assert_holds(path, before);
}

static void newer_and_foreign_files_are_refused_untouched(void **state) {
    (void)state;
    char path[PATH_MAX];
    kg_db *db = fresh_db();
    assert_ok(kg_path_format(path, "%s", kg_db_path(db)));
    kg_db_close(db);
    run_sql(path, "PRAGMA user_version = 1000");
    assert_refused_untouched(path, "newer");
    fresh_path("db", path);
    run_sql(path, "CREATE TABLE invoices (amount)");
    assert_refused_untouched(path, "not a kgen database");
    static const char *const texts[] = {"\n", "my notes\n", "{\"config\":{\"kernel\":\"a\"}}\n",
                                        "CREATE TABLE winners (name);\n"};
    for (int i = 0; i < KG_COUNT(texts); i++) {
        fresh_path("db", path);
        write_file(path, texts[i], strlen(texts[i]));
        assert_refused_untouched(path, "not a kgen database");
    }
}

static _Noreturn void use_read_only(const char *folder) {
    kg_db *db;
    bool as_expected = chdir(folder) == 0 && (geteuid() != 0 || setuid(NOBODY) == 0) &&
                       kg_db_open("kgen.db", &db) == KGEN_OK && stored_tile(db, 1) == 16 &&
                       put_sample(db, 2, 16, "a", 1) == KGEN_DATABASE &&
                       strstr(kg_error_message(), "read-only");
    if (!as_expected)
        fprintf(stderr, "%s\n", kg_error_message());
    _exit(!as_expected);
}

static void only_the_owner_writes_and_a_read_only_file_is_read(void **state) {
    (void)state;
    char folder[PATH_MAX], path[PATH_MAX];
    scratch_path("", folder);
    assert_int_equal(chmod(folder, 0711), 0);
    fresh_path("what?#%41", folder);
    assert_ok(kg_path_format(path, "%s/kgen.db", folder));
    kg_db *db;
    assert_ok(kg_db_open(path, &db));
    kg_db_close(db);
    assert_int_equal(chmod(path, 0666), 0);
    assert_ok(kg_db_open(path, &db));
    assert_ok(put_sample(db, 1, 16, "a", 1));
    kg_db_close(db);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & ALLPERMS, 0644);

    assert_int_equal(chmod(folder, 0555), 0);
    pid_t child = fork();
    if (child == 0)
        use_read_only(folder);
    assert_succeeds(child);
    assert_int_equal(chmod(folder, 0700), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_disk_at_each_write_loses_nothing),
        cmocka_unit_test(an_error_at_each_write_loses_nothing_on_a_network),
        cmocka_unit_test(parallel_jobs_create_and_recover_one_file),
        cmocka_unit_test(a_killed_writer_loses_nothing_acknowledged),
        cmocka_unit_test(a_damaged_file_is_set_aside),
        cmocka_unit_test(newer_and_foreign_files_are_refused_untouched),
        cmocka_unit_test(only_the_owner_writes_and_a_read_only_file_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
