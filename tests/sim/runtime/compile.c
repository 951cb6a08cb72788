/* Source goes through clang's front end for the real target, kgen-sim-retarget and the linker. The
 * result is kept in the build folder, under the hash of all that made it. */
#include "tests/sim/runtime/compile.h"

#include "tests/sim/machine/model.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 96, KEY_BYTES = 12 };

struct sim_compilation {
    char *source;
    struct {
        char *data;
        size_t size;
    } outputs[2];
};

typedef struct {
    char arch[16], arch_option[32];
    const char *words[MAX_WORDS]; /* the front end's command */
    int count;
    char source[PATH_MAX], bitcode[PATH_MAX], object[PATH_MAX], draft[PATH_MAX], code[PATH_MAX];
} recipe;

sim_compile_status sim_create_compilation(const char *source, int header_count,
                                          sim_compilation **compilation) {
    if (!source || !compilation || header_count)
        return SIM_INVALID_INPUT;
    *compilation = calloc(1, sizeof **compilation);
    if (*compilation && ((*compilation)->source = strdup(source)))
        return SIM_COMPILED;
    free(*compilation);
    return SIM_COMPILE_OUT_OF_MEMORY;
}

sim_compile_status sim_destroy_compilation(sim_compilation **compilation) {
    if (!compilation || !*compilation)
        return SIM_INVALID_PROGRAM;
    free((*compilation)->source);
    free((*compilation)->outputs[SIM_CODE].data);
    free((*compilation)->outputs[SIM_LOG].data);
    free(*compilation);
    *compilation = NULL;
    return SIM_COMPILED;
}

static bool matches(const char *pattern, const char *option) {
    return fnmatch(pattern, option, FNM_EXTMATCH) == 0;
}

static void add_words(recipe *plan, const char *const words[]) {
    while (*words)
        plan->words[plan->count++] = *words++;
}

#define ADD(plan, ...) add_words(plan, (const char *const[]){__VA_ARGS__, NULL})

/* Options that only steer code generation are dropped. */
static bool plan_front_end(recipe *plan, bool nvidia, int count, const char *const options[]) {
    bool header = true;
    ADD(plan, SIM_CLANG, "-x", nvidia ? "cuda" : "hip", "--offload-device-only", "-nogpulib",
        "-nogpuinc", "-nostdinc", "-fuse-cuid=none", "-std=c++17", "-O1", "-Xclang",
        "-disable-llvm-passes", "-fno-strict-aliasing", "-gline-tables-only", "-w", "-emit-llvm",
        "-c");
    if (nvidia)
        ADD(plan, "--cuda-feature=+ptx86", "--cuda-noopt-device-debug");
    else
        ADD(plan, "--no-gpu-bundle-output", "-D__HIPCC_RTC__");
    for (int i = 0; i < count && plan->count < MAX_WORDS - 16; i++) {
        if (matches("-@(-offload-arch|-gpu-architecture|arch)=*", options[i]))
            snprintf(plan->arch, sizeof plan->arch, "%s", strchr(options[i], '=') + 1);
        else if (matches("@(-[DU]?*|?(-)-std=*)", options[i]))
            ADD(plan, options[i]);
        else if (strcmp(options[i], "--hiprtc-no-builtin-header") == 0)
            header = false;
    }
    plan->arch[strcspn(plan->arch, ":")] = 0;
    snprintf(plan->arch_option, sizeof plan->arch_option, "--offload-arch=%s", plan->arch);
    ADD(plan, plan->arch_option);
    const char *common = SIM_HEADERS "/common.hip";
    const char *own = nvidia ? SIM_HEADERS "/nvrtc.hip" : SIM_HEADERS "/hiprtc.hip";
    if (header)
        ADD(plan, "-include", common, "-include", own);
    const sim_model *model = sim_find_model(plan->arch);
    return model && model->nvidia == nvidia;
}

static void hash_text(struct sha256_ctx *hash, const char *text) {
    sha256_update(hash, strlen(text) + 1, (const uint8_t *)text);
}

/* Programs and headers are known by when they were last changed. */
static void hash_word(struct sha256_ctx *hash, const char *word) {
    struct stat status;
    hash_text(hash, word);
    if (*word == '/' && stat(word, &status) == 0)
        sha256_update(hash, sizeof status.st_mtim, (const uint8_t *)&status.st_mtim);
}

static void name_files(recipe *plan, const char *source) {
    struct sha256_ctx hash;
    sha256_init(&hash);
    hash_text(&hash, source);
    hash_word(&hash, SIM_RETARGET);
    for (int i = 0; i < plan->count; i++)
        hash_word(&hash, plan->words[i]);
    uint8_t digest[KEY_BYTES];
    char key[2 * KEY_BYTES + 1] = "";
    sha256_digest(&hash, sizeof digest, digest);
    base16_encode_update(key, sizeof digest, digest);
    const char *folder = getenv("KGEN_SIM_CACHE");
    folder = folder && *folder ? folder : SIM_CACHE;
    mkdir(folder, 0777);
    snprintf(plan->source, PATH_MAX, "%s/%s.hip", folder, key);
    snprintf(plan->code, PATH_MAX, "%s/%s.so", folder, key);
    snprintf(plan->bitcode, PATH_MAX, "%s/%s.%d.bc", folder, key, gettid());
    snprintf(plan->object, PATH_MAX, "%s/%s.%d.o", folder, key, gettid());
    snprintf(plan->draft, PATH_MAX, "%s/%s.%d.draft", folder, key, gettid());
}

static bool run(const char *const words[], int log) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    pid_t child;
    int status = posix_spawn(&child, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status) {
        dprintf(log, "cannot run %s: %s\n", words[0], strerror(status));
        return false;
    }
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return false;
    if (WIFSIGNALED(status))
        dprintf(log, "%s ended with signal %d\n", words[0], WTERMSIG(status));
    return status == 0;
}

/* The source stays, since reports of faults point into it. */
static bool save_source(const recipe *plan, const char *source, int log) {
    FILE *file = fopen(plan->draft, "we");
    if (file) {
        fputs(source, file);
        if (fclose(file) == 0 && rename(plan->draft, plan->source) == 0)
            return true;
    }
    dprintf(log, "cannot write %s: %s\n", plan->source, strerror(errno));
    return false;
}

static void build(recipe *plan, const char *source, int log) {
    ADD(plan, plan->source, "-o", plan->bitcode);
    const char *const retarget[] = {SIM_RETARGET,  plan->arch,   plan->source,
                                    plan->bitcode, plan->object, NULL};
    const char *const link[] = {SIM_LINKER,        "-shared", "-z",  "defs",      "-z",
                                "noseparate-code", "-s",      "-o",  plan->draft, plan->object,
                                SIM_LIBRARY,       "-lm",     "-lc", NULL};
    if (save_source(plan, source, log) && run(plan->words, log) && run(retarget, log) &&
        run(link, log))
        rename(plan->draft, plan->code);
    unlink(plan->bitcode);
    unlink(plan->object);
    unlink(plan->draft);
}

/* Closes the file. A log counts its final NUL. */
static bool take_output(sim_compilation *compilation, sim_output which, int file) {
    struct stat status;
    char *data = file >= 0 && fstat(file, &status) == 0 ? calloc(status.st_size + 1, 1) : NULL;
    bool whole = data && pread(file, data, status.st_size, 0) == status.st_size;
    free(compilation->outputs[which].data);
    compilation->outputs[which].data = data;
    compilation->outputs[which].size = whole ? status.st_size + (which == SIM_LOG) : 0;
    if (file >= 0)
        close(file);
    return whole;
}

sim_compile_status sim_compile(sim_compilation *compilation, bool nvidia, int option_count,
                               const char *const options[]) {
    if (!compilation)
        return SIM_INVALID_PROGRAM;
    recipe plan = {0};
    int log = memfd_create("simulated-log", MFD_CLOEXEC);
    sim_compile_status status = SIM_COMPILED;
    if (plan_front_end(&plan, nvidia, option_count, options)) {
        name_files(&plan, compilation->source);
        if (access(plan.code, R_OK))
            build(&plan, compilation->source, log);
        if (!take_output(compilation, SIM_CODE, open(plan.code, O_RDONLY | O_CLOEXEC)))
            status = SIM_COMPILE_FAILED;
    } else {
        dprintf(log, "error: the simulated GPU has no target '%s'\n", plan.arch);
        status = SIM_INVALID_OPTION;
    }
    take_output(compilation, SIM_LOG, log);
    return status;
}

sim_compile_status sim_compile_output(const sim_compilation *compilation, sim_output which,
                                      char *data, size_t *size) {
    if (!compilation)
        return SIM_INVALID_PROGRAM;
    if (size)
        *size = compilation->outputs[which].size;
    if (data && compilation->outputs[which].size)
        memcpy(data, compilation->outputs[which].data, compilation->outputs[which].size);
    return data || size ? SIM_COMPILED : SIM_INVALID_INPUT;
}

const char *sim_compile_status_text(int status) {
    static const char *const texts[SIM_COMPILE_FAILED + 1] = {
        [SIM_COMPILED] = "success",
        [SIM_COMPILE_OUT_OF_MEMORY] = "out of memory",
        [SIM_INVALID_INPUT] = "invalid input",
        [SIM_INVALID_PROGRAM] = "invalid program",
        [SIM_INVALID_OPTION] = "invalid option",
        [SIM_COMPILE_FAILED] = "compilation failed"};
    return status >= 0 && status <= SIM_COMPILE_FAILED && texts[status] ? texts[status] : "unknown";
}
