/* kgen-tune's commands and options. */
#include "tuner/cli/cli.h"

#include "core/util.h"

#include <argp.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* Bits, so that a command can list its options; in the order of every_option. */
enum {
    DEVICE = 1 << 0,
    THREADS = 1 << 1,
    BUDGET = 1 << 2,
    COLD = 1 << 3,
    AGAIN = 1 << 4,
    SHARD = 1 << 5,
    DIALECT = 1 << 6,
    COUNTS = 1 << 7,
    TARGET = 1 << 8,
    OUT_FOLDER = 1 << 9,
    OUT_FILE = 1 << 10,
    CONFIG = 1 << 11,
    GENERIC = 1 << 12,
    MODEL = 1 << 13,
    OP = 1 << 14,
    DTYPE = 1 << 15,
    TOOLCHAIN = 1 << 16,
    PROBLEM = 1 << 17,
    DRY_RUN = 1 << 18,
    ALL = 1 << 19,
    DB = 1 << 20,
    SOCKET = 1 << 21,
    JSON = 1 << 22,
    FILTERS = MODEL | OP | DTYPE | TOOLCHAIN | PROBLEM,
};

/* argp would take a key under 256 for a short option. */
#define KEY(bit) (256 + __builtin_ctz(bit))

static const struct argp_option every_option[] = {
    {"device", KEY(DEVICE), "NAME", 0,
     "cpu, hip:N or cuda:N; several with commas, or \"all\" for every GPU at once (default: the "
     "first GPU, else cpu)",
     0},
    {"threads", KEY(THREADS), "N", 0,
     "Threads that will run a CPU kernel (default: KGEN_THREADS, else every CPU)", 0},
    {"budget", KEY(BUDGET), "SECONDS", 0, "Wall-clock limit for each problem (default: 10)", 0},
    {"cold", KEY(COLD), NULL, 0, "Time with cold caches; such results are stored apart", 0},
    {"again", KEY(AGAIN), NULL, 0, "Search even where a tuned result is stored", 0},
    {"shard", KEY(SHARD), "I/N", 0,
     "Take only part I (from 0) of N; every node splits the same files alike", 0},
    {"dialect", KEY(DIALECT), "TOOL", 0,
     "miopen or rocmlir: whose defaults fill in a convolution line that names no program", 0},
    {"counts", KEY(COUNTS), NULL, 0,
     "Print {\"count\":N,\"problem\":..} lines, the costliest first", 0},
    {"target", KEY(TARGET), "ARCH", 0,
     "gfx942, sm_90a, avx2 and so on (default: this machine's first device)", 0},
    {"out", KEY(OUT_FOLDER), "DIR", 0, "The folder to write to; required", 0},
    {"out", KEY(OUT_FILE), "FILE", 0,
     "The page to write (default: standard output, or kgen-report.html if that is a terminal)", 0},
    {"config", KEY(CONFIG), "JSON", 0,
     "A tiling, as run --json prints it, in place of the model's first choice", 0},
    {"generic", KEY(GENERIC), NULL, 0, "Take sizes as launch arguments, not as constants", 0},
    {"device", KEY(MODEL), "TEXT", 0,
     "Only results whose device model holds TEXT, such as gfx942, or is that of hip:N or cuda:N",
     0},
    {"op", KEY(OP), "OP", 0, "Only gemm, conv or transpose", 0},
    {"dtype", KEY(DTYPE), "TYPE", 0, "Only this type, such as f16", 0},
    {"toolchain", KEY(TOOLCHAIN), "TEXT", 0, "Only results whose toolchain holds TEXT", 0},
    {"problem", KEY(PROBLEM), "JSON", 0, "Only this problem", 0},
    {"dry-run", KEY(DRY_RUN), NULL, 0, "Say what would change, and change no result", 0},
    {"all", KEY(ALL), NULL, 0, "Remove every result; needed where there is no filter", 0},
    {"db", KEY(DB), "PATH", 0, "The database (default: KGEN_DB, else ~/.local/state/kgen/kgen.db)",
     0},
    {"socket", KEY(SOCKET), "PATH", 0,
     "The daemon's socket (default: KGEN_SOCKET, else the system's or your own)", 0},
    {"json", KEY(JSON), NULL, 0, "Print JSON, one object a line", 0},
};

typedef struct {
    const char *name;
    kgen_status (*run)(const kg_options *options);
    const char *arguments; /* in brackets where optional; ending in ".." where there may be many */
    int options;
    const char *help; /* a line for the overview, then \v and the rest */
} command;

#define FILES_HELP                                                                              \
    "A FILE holds kgen's JSON or lines of MIOpenDriver, rocMLIR, TunableOp, hipblaslt-bench, "  \
    "rocblas-bench or benchdnn, in any mix; - is standard input. A problem that is refused or " \
    "fails is reported, the rest go on, and the exit status is 1."

static const command commands[] = {
    {"run", kg_run_command, "FILE..",
     DEVICE | THREADS | BUDGET | COLD | AGAIN | SHARD | DIALECT | DB | JSON,
     "Tune problems, the costliest first, and store the winners\vEach winner is stored as it is "
     "found, so the same command resumes after an interrupt. " FILES_HELP},
    {"problems", kg_problems_command, "FILE..", COUNTS | SHARD | DIALECT | JSON,
     "Print each distinct problem as a line of canonical JSON\v" FILES_HELP},
    {"emit", kg_emit_command, "FILE..",
     TARGET | OUT_FOLDER | CONFIG | GENERIC | THREADS | SHARD | DIALECT | JSON,
     "Write source and code objects, and report their resources\vNeeds the target's compiler, but "
     "no GPU. " FILES_HELP},
    {"prepare", kg_prepare_command, "[FILE..]", DEVICE | THREADS | DIALECT | DB,
     "Build shape-generic kernels now, so that first requests do not compile\vWith no FILE, builds "
     "the common families of GEMM, convolution and transpose. " FILES_HELP},
    {"list", kg_list_command, NULL, FILTERS | DB | JSON, "Show the stored results"},
    {"export", kg_export_command, NULL, FILTERS | DB | JSON,
     "Write tuned results to standard output as sorted JSON Lines"},
    {"import", kg_import_command, "FILE..", FILTERS | DRY_RUN | DB | JSON,
     "Merge exports or databases, keeping the better result\vTakes all of the files or none. No "
     "code is imported: a tiling is built and verified here when first used. - is standard input."},
    {"remove", kg_remove_command, NULL, FILTERS | ALL | DRY_RUN | DB | JSON,
     "Remove stored results"},
    {"report", kg_report_command, NULL, FILTERS | OUT_FILE | DB,
     "Write an HTML page of results, rooflines and search progress"},
    {"devices", kg_devices_command, NULL, THREADS | JSON, "Show the devices of this machine"},
    {"status", kg_status_command, NULL, SOCKET | JSON,
     "Show the daemon's queue, hit rate and workers"},
    {"watch", kg_watch_command, "[JOB..]", SOCKET | JSON,
     "Follow the daemon's jobs until they end\vWith no JOB, follows them all until the queue is "
     "empty. status shows their numbers."},
    {"cancel", kg_cancel_command, "JOB..", SOCKET | JSON,
     "Cancel the daemon's jobs\vstatus shows their numbers."},
};

typedef struct {
    const command *command;
    kg_options options;
    char *problem_key;
    char model[KG_MODEL_SIZE];
} invocation;

const char *argp_program_version = "kgen-tune " KGEN_VERSION;

static void check_choice(struct argp_state *state, const char *option, const char *value,
                         const char *const names[]) {
    for (int i = 0; names[i]; i++)
        if (strcasecmp(value, names[i]) == 0)
            return;
    argp_error(state, "--%s cannot be \"%s\"", option, value);
}

static void parse_shard(struct argp_state *state, const char *value, kg_options *options) {
    char *slash, *end;
    long shard = strtol(value, &slash, 10);
    long shards = strtol(slash + (*slash == '/'), &end, 10);
    if (slash == value || *slash != '/' || *end || shard < 0 || shard >= shards ||
        shards > KG_MAX_WORKLOAD_PROBLEMS)
        argp_error(state, "--shard takes I/N with I from 0 to N-1, such as 0/4, not \"%s\"", value);
    options->shard = (int)shard;
    options->shards = (int)shards;
}

static void parse_problem(struct argp_state *state, const char *value, invocation *call) {
    kg_problem problem;
    free(call->problem_key);
    call->problem_key = NULL;
    if (kg_problem_parse(value, &problem) != KGEN_OK ||
        kg_problem_key(&problem, &call->problem_key) != KGEN_OK)
        argp_error(state, "--problem: %s", kg_error_message());
    call->options.filter.problem = call->problem_key;
}

static void parse_model(struct argp_state *state, const char *value, invocation *call) {
    call->options.filter.device = value;
    if (strncmp(value, "hip:", 4) != 0 && strncmp(value, "cuda:", 5) != 0)
        return;
    kg_target target;
    if (kg_probe_device(value, 0, &target) != KGEN_OK)
        argp_error(state, "--device: %s", kg_error_message());
    kg_target_model(&target, call->model);
    call->options.filter.device = call->model;
}

/* The options whose values need checking. */
static void parse_value(struct argp_state *state, int option, const char *value) {
    invocation *call = state->input;
    kg_options *options = &call->options;
    char *end;
    double number = strtod(value, &end);
    if (option == THREADS) {
        if (*end || !(number >= 1 && number <= KG_MAX_THREADS) || number != floor(number))
            argp_error(state, "--threads takes 1 to %d, not \"%s\"", KG_MAX_THREADS, value);
        options->threads = (int)number;
    } else if (option == BUDGET) {
        if (*end || !(number > 0 && isfinite(number)))
            argp_error(state, "--budget takes a positive number of seconds, not \"%s\"", value);
        options->budget = number;
    } else if (option == DIALECT) {
        check_choice(state, "dialect", value, (const char *[]){"miopen", "rocmlir", NULL});
        options->dialect = strcasecmp(value, "miopen") ? KG_DIALECT_ROCMLIR : KG_DIALECT_MIOPEN;
    } else if (option == OP) {
        check_choice(state, "op", options->filter.op = value, kg_op_names);
    } else if (option == DTYPE) {
        check_choice(state, "dtype", options->filter.dtype = value, kg_input_dtype_names);
    } else if (option == SHARD) {
        parse_shard(state, value, options);
    } else if (option == PROBLEM) {
        parse_problem(state, value, call);
    } else if (option == MODEL) {
        parse_model(state, value, call);
    }
}

static void store_option(struct argp_state *state, int option, const char *value) {
    kg_options *options = &((invocation *)state->input)->options;
    const struct {
        int option;
        const char **text;
        bool *flag;
    } places[] = {
        {DEVICE, &options->device, NULL},   {TARGET, &options->target, NULL},
        {OUT_FOLDER, &options->out, NULL},  {OUT_FILE, &options->out, NULL},
        {CONFIG, &options->config, NULL},   {DB, &options->db, NULL},
        {SOCKET, &options->socket, NULL},   {TOOLCHAIN, &options->filter.toolchain, NULL},
        {COLD, NULL, &options->cold},       {AGAIN, NULL, &options->again},
        {COUNTS, NULL, &options->counts},   {GENERIC, NULL, &options->generic},
        {DRY_RUN, NULL, &options->dry_run}, {ALL, NULL, &options->all},
        {JSON, NULL, &options->json},
    };
    /* An unset shell variable must not turn into "the default" or "everything". */
    if (value && !*value)
        argp_error(state, "--%s has an empty value", every_option[__builtin_ctz(option)].name);
    for (int i = 0; i < KG_COUNT(places); i++) {
        if (places[i].option == option && places[i].text)
            *places[i].text = value;
        else if (places[i].option == option && places[i].flag)
            *places[i].flag = true;
    }
    if (value)
        parse_value(state, option, value);
}

static error_t parse_option(int key, char *value, struct argp_state *state) {
    invocation *call = state->input;
    const char *wanted = call->command->arguments;
    if (key == ARGP_KEY_ARGS && wanted) {
        call->options.arguments = state->argv + state->next;
        call->options.argument_count = state->argc - state->next;
    } else if (key == ARGP_KEY_NO_ARGS && wanted && wanted[0] != '[') {
        argp_error(state, "expected %s", wanted);
    } else if (key == ARGP_KEY_END && call->command->options & OUT_FOLDER && !call->options.out) {
        argp_error(state, "expected --out DIR");
    } else if (key >= KEY(DEVICE) && key <= KEY(JSON)) {
        store_option(state, 1 << (key - KEY(DEVICE)), value);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static int run(const command *chosen, int argc, char **argv) {
    struct argp_option options[KG_COUNT(every_option) + 1] = {{0}};
    /* Every command takes --db, so that an alias can give it to them all. */
    for (int i = 0, count = 0; i < KG_COUNT(every_option); i++) {
        if ((chosen->options | DB) & 1 << i) {
            options[count] = every_option[i];
            options[count++].flags = chosen->options & 1 << i ? 0 : OPTION_HIDDEN;
        }
    }
    struct argp parser = {options, parse_option, chosen->arguments, chosen->help, NULL, NULL, NULL};
    invocation call = {chosen, .options = {.budget = KG_DEFAULT_BUDGET_SECONDS}};
    kg_phrase name = kg_phrase_of("kgen-tune %s", chosen->name);
    argv[0] = name.text;
    argp_parse(&parser, argc, argv, 0, NULL, &call);

    kgen_status status = chosen->run(&call.options);
    if (status == KGEN_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = kg_fail_errno(KGEN_SYSTEM, "cannot write the output");
    free(call.problem_key);
    if (status == KGEN_OK)
        return EXIT_SUCCESS;
    fflush(stdout);
    fprintf(stderr, "kgen-tune: %s\n", kg_error_message());
    return kg_interrupted() ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

static void print_overview(FILE *out) {
    fputs("Usage: kgen-tune COMMAND [OPTION...] [ARGUMENT...]\n"
          "Tune GEMM, convolution and transpose kernels, and manage the results.\n\nCommands:\n",
          out);
    for (int i = 0; i < KG_COUNT(commands); i++)
        fprintf(out, "  %-9s  %.*s\n", commands[i].name, (int)strcspn(commands[i].help, "\v"),
                commands[i].help);
    fputs("\nExamples:\n"
          "  MIOPEN_ENABLE_LOGGING_CMD=1 python train.py 2>&1 | kgen-tune run -\n"
          "  kgen-tune export | ssh other-node kgen-tune import -\n\n"
          "'kgen-tune COMMAND --help' lists a command's options.\n",
          out);
}

/* Options may come before the command, as in "kgen-tune --db PATH list". */
static int skip_options(int argc, char **argv) {
    int position = 1;
    while (position < argc && strncmp(argv[position], "--", 2) == 0) {
        bool has_value = false;
        for (int i = 0; i < KG_COUNT(every_option); i++)
            has_value |= every_option[i].arg && !strcmp(argv[position] + 2, every_option[i].name);
        position += 1 + has_value;
    }
    return position;
}

int main(int argc, char **argv) {
    kg_worker_enter(argc, argv);
    argp_err_exit_status = EXIT_USAGE;
    int position = skip_options(argc, argv);
    for (int i = 0; position < argc && i < KG_COUNT(commands); i++) {
        if (strcmp(argv[position], commands[i].name) == 0) {
            memmove(argv + 1, argv, (size_t)position * sizeof *argv);
            return run(&commands[i], argc - 1, argv + 1);
        }
    }
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0)
        return puts(argp_program_version) < 0;
    bool help = !strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help");
    if (!help && position < argc)
        fprintf(stderr, "kgen-tune: there is no command \"%s\"\n\n", argv[position]);
    print_overview(help ? stdout : stderr);
    return help ? EXIT_SUCCESS : EXIT_USAGE;
}
