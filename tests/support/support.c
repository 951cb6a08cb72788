#include "tests/support/support.h"

#include "core/util.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void check_status(kgen_status found, kgen_status wanted, const char *words, const char *file,
                  int line) {
    if (found != wanted || !strstr(kg_error_message(), words))
        fail_because("%s:%d: wanted status %d and \"%s\"; got %d and \"%s\"", file, line, wanted,
                     words, found, found == KGEN_OK ? "" : kg_error_message());
}

_Noreturn void skip_because(const char *reason) {
    if (getenv("KGEN_NO_SKIP"))
        fail_because("KGEN_NO_SKIP forbids this skip: %s", reason);
    printf("SKIPPED: %s\n", reason);
    skip();
    abort();
}

_Noreturn void fail_because(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    fail();
    abort();
}

void reference_path(const char *relative, char path[PATH_MAX]) {
    const char *folder = getenv("KGEN_REFERENCE_DATA");
    if (!folder || !*folder)
        skip_because("KGEN_REFERENCE_DATA is not set");
    snprintf(path, PATH_MAX, "%s/%s", folder, relative);
}

static char scratch[] = "/tmp/kgen-test-XXXXXX";
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_scratch(void) {
    if (getpid() == scratch_owner) /* and not a forked child */
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_path(const char *name, char path[PATH_MAX]) {
    if (!scratch_owner) {
        assert_non_null(mkdtemp(scratch));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    snprintf(path, PATH_MAX, "%s/%s", scratch, name);
}

void double_quote(char *text) {
    while ((text = strchr(text, '\'')))
        *text = '"';
}

kg_problem problem_of(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    double_quote(text);

    kg_problem problem;
    if (kg_problem_parse(text, &problem) != KGEN_OK)
        fail_because("%s: %s", text, kg_error_message());
    return problem;
}

int read_cases(const char *name, kg_problem problems[], int capacity) {
    char path[PATH_MAX], line[2048];
    snprintf(path, sizeof path, "%s/cases/%s", KGEN_SOURCE_DIR, name);
    FILE *file = fopen(path, "r");
    if (!file)
        fail_because("cannot open %s", path);
    int count = 0;
    while (fgets(line, sizeof line, file)) {
        assert_true(count < capacity);
        assert_ok(kg_problem_parse(line, &problems[count++]));
    }
    fclose(file);
    return count;
}

/* A sanitizer's allocator, unlike glibc's, may be forked while another thread holds its lock. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { FORK_TRIES = 6, CHILD_SECONDS = 10 };
#else
enum { FORK_TRIES = 1, CHILD_SECONDS = 120 };
#endif

/* Kills a child that does not end. An alarm would not do, as it may hang with signals blocked. */
static bool ends_in_time(pid_t child, int *ending) {
    for (double deadline = kg_now() + CHILD_SECONDS; kg_now() < deadline; usleep(1000))
        if (waitpid(child, ending, WNOHANG) == child)
            return true;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return false;
}

bool holds_in_a_child(bool (*check)(void *context), void *context) {
    for (int i = 0; i < FORK_TRIES; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(!check(context));
        int ending = -1;
        if (child < 0 || ends_in_time(child, &ending))
            return ending == 0;
    }
    return false;
}

int sweep_length(int usual) {
    const char *length = getenv("KGEN_SWEEP");
    return length ? (int)strtol(length, NULL, 10) : usual;
}
