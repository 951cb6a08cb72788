#include "device/process.h"

#include "device/memory_file.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *kg_log_from_error(const char *log) {
    const char *line = strstr(log, "error");
    if (!line)
        return log;
    while (line > log && line[-1] != '\n')
        line--;
    return line;
}

/* The three standard streams. */
enum { INPUT, OUTPUT, LOG, FILES };

static kgen_status spawn(const kg_words *command, const int files[FILES], pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < FILES; i++)
        posix_spawn_file_actions_adddup2(&actions, files[i], i);
    errno = posix_spawnp(child, command->words[0], &actions, NULL, (char *const *)command->words,
                         environ);
    kgen_status status =
        errno ? kg_fail_errno(KGEN_COMPILE, "cannot run the compiler %s", command->words[0])
              : KGEN_OK;
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static kgen_status await_success(const char *program, pid_t child, int log_file) {
    int ending;
    while (waitpid(child, &ending, 0) < 0)
        if (errno != EINTR)
            return kg_fail_errno(KGEN_SYSTEM, "cannot wait for %s", program);
    if (WIFSIGNALED(ending))
        return kg_fail(KGEN_COMPILE, "%s died: %s", program, strsignal(WTERMSIG(ending)));
    if (WEXITSTATUS(ending) == 0)
        return KGEN_OK;
    kg_bytes log;
    KG_TRY(kg_memory_file_read(log_file, &log));
    kg_error_set("%s failed with status %d: %s", program, WEXITSTATUS(ending),
                 kg_log_from_error(log.data));
    free(log.data);
    return KGEN_COMPILE;
}

static kgen_status run(const kg_words *command, const void *input, size_t size, kg_bytes *output) {
    if (command->overflowed)
        return kg_fail(KGEN_LIMIT, "the compiler's command line is too long");
    int files[FILES] = {-1, -1, -1};
    pid_t child;
    kgen_status status = KGEN_OK;
    for (int i = 0; i < FILES && status == KGEN_OK; i++)
        status = kg_memory_file_create(input, i == INPUT ? size : 0, &files[i]);
    if (status == KGEN_OK)
        status = spawn(command, files, &child);
    if (status == KGEN_OK)
        status = await_success(command->words[0], child, files[LOG]);
    if (status == KGEN_OK)
        status = kg_memory_file_read(files[OUTPUT], output);
    for (int i = 0; i < FILES; i++)
        if (files[i] >= 0)
            close(files[i]);
    return status;
}

kgen_status kg_process_filter(const kg_words *command, const void *input, size_t size,
                              kg_bytes *output) {
    KG_TRY(run(command, input, size, output));
    if (output->size > 0)
        return KGEN_OK;
    free(output->data);
    output->data = NULL;
    return kg_fail(KGEN_COMPILE, "%s wrote no code", command->words[0]);
}

kgen_status kg_process_ask(const char *program, const char *options, char *line, size_t size) {
    kg_words command = {0};
    kg_words_add(&command, "%s", program);
    kg_words_split(&command, options);
    kg_bytes output;
    KG_TRY(run(&command, NULL, 0, &output));
    snprintf(line, size, "%.*s", (int)strcspn(output.data, "\n"), (const char *)output.data);
    free(output.data);
    return KGEN_OK;
}
