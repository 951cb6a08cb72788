#include "core/paths.h"
#include "core/util.h"
#include "daemon/changes.h"
#include "daemon/dispatch.h"
#include "daemon/interest.h"
#include "daemon/job.h"
#include "daemon/listen.h"
#include "daemon/spelling.h"

#include <argp.h>
#include <locale.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

enum { TICK_MS = 200, USAGE_ERROR = 2 };
enum { SOCKET = 256, DATABASE, BUDGET, FROZEN, IDLE_EXIT, GROUP };

#define MAX_SECONDS 1e7

const char *argp_program_version = "kgend " KGEN_VERSION;

static const struct argp_option options[] = {
    {"socket", SOCKET, "PATH", 0, "Listen here (KGEN_SOCKET; $XDG_RUNTIME_DIR/kgen/kgen.sock)", 0},
    {"db", DATABASE, "PATH", 0, "Keep results here (KGEN_DB; ~/.local/state/kgen/kgen.db)", 0},
    {"budget", BUDGET, "SECONDS", 0, "Wall-clock limit on tuning one problem (10)", 0},
    {"frozen", FROZEN, NULL, 0, "Tune nothing, and give every client the same kernels", 0},
    {"idle-exit", IDLE_EXIT, "SECONDS", 0, "Exit after this long with no client and no work", 0},
    {"group", GROUP, "NAME", 0, "Let this group use the socket too", 0},
    {0}};

static double seconds_of(const char *option, const char *text, struct argp_state *state) {
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds <= MAX_SECONDS))
        argp_error(state, "%s takes a positive number of seconds, not \"%s\"", option, text);
    return seconds;
}

static error_t read_option(int key, char *text, struct argp_state *state) {
    kg_settings *settings = state->input;
    switch (key) {
    case SOCKET:
        settings->socket = text;
        return 0;
    case DATABASE:
        settings->database = text;
        return 0;
    case BUDGET:
        settings->budget_seconds = seconds_of("--budget", text, state);
        return 0;
    case FROZEN:
        settings->frozen = true;
        return 0;
    case IDLE_EXIT:
        settings->idle_seconds = seconds_of("--idle-exit", text, state);
        return 0;
    case GROUP:
        settings->group = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void on_signal(uv_signal_t *handle, int number) {
    kg_log(LOG_INFO, "stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
    uv_stop(handle->loop);
}

static void on_tick(uv_timer_t *timer) {
    static double active_at;
    static long requests;
    kg_peers_tick();
    kg_queue_tick();
    if (kg_interests_exist())
        kg_changes_check();
    double idle_limit = kg_daemon_settings.idle_seconds;
    if (active_at == 0 || requests != kg_daemon_counters.requests || kg_peers_count() > 0 ||
        !kg_dispatch_is_ready() || kg_queue_is_busy()) {
        active_at = kg_now();
        requests = kg_daemon_counters.requests;
    } else if (idle_limit > 0 && kg_now() - active_at >= idle_limit) {
        kg_log(LOG_INFO, "stopping after %g idle seconds", idle_limit);
        uv_stop(timer->loop);
    }
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Searches are cancelled and stay queued for the next daemon. */
static void shut_down(uv_loop_t *loop) {
    sd_notify(0, "STOPPING=1");
    kg_daemon_stopping = true;
    kg_peers_pause();
    kg_listen_stop();
    kg_lanes_stop();
    kg_queue_stop();
    kg_ledger_close();
    kg_peers_stop();
    kg_queue_free();
    kg_spellings_free();
    kg_cache_forget(NULL);
    kg_sites_free();
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}

static kgen_status check_database(kg_settings *settings) {
    static char path[PATH_MAX];
    kg_db *db;
    KG_TRY(kg_db_open(settings->database, &db));
    /* `status` shows it to clients in other folders. */
    if (kg_db_path(db)[0] == '/' || !realpath(kg_db_path(db), path))
        snprintf(path, sizeof path, "%s", kg_db_path(db));
    settings->database = path;
    kgen_status status = settings->frozen ? KGEN_OK : kg_db_check_writable(db);
    kg_db_close(db);
    if (status != KGEN_OK)
        return kg_fail_within(status, "only a --frozen daemon can do without writing");
    return KGEN_OK;
}

static kgen_status serve(kg_settings *settings) {
    static uv_signal_t terminate, interrupt;
    static uv_timer_t tick;
    uv_loop_t *loop = uv_default_loop();
    if (!loop)
        return kg_fail(KGEN_SYSTEM, "cannot start the event loop");
    int listener;
    KG_TRY(kg_listen_claim(settings->socket));
    KG_TRY(check_database(settings));
    uv_signal_init(loop, &terminate);
    uv_signal_start(&terminate, on_signal, SIGTERM);
    uv_signal_init(loop, &interrupt);
    uv_signal_start(&interrupt, on_signal, SIGINT);
    KG_TRY(kg_listen_start(settings->group, &listener));
    KG_TRY(kg_peers_start(loop, listener, &kg_dispatch_handlers));
    kg_log(LOG_INFO, "listening on %s with the database %s", kg_listen_name(), settings->database);
    uv_timer_init(loop, &tick);
    uv_timer_start(&tick, on_tick, 0, TICK_MS);
    kg_lanes_start(loop);
    kg_dispatch_start();
    kg_changes_start(kg_get_resume);
    sd_notify(0, "READY=1");
    uv_run(loop, UV_RUN_DEFAULT);
    shut_down(loop);
    return KGEN_OK;
}

int main(int argc, char **argv) {
    kg_worker_enter(argc, argv);
    kg_settings *settings = &kg_daemon_settings;
    *settings = (kg_settings){.budget_seconds = KG_DEFAULT_BUDGET_SECONDS, .started = kg_now()};
    static const struct argp parser = {.options = options,
                                       .parser = read_option,
                                       .doc = "Serves verified kernels, and tunes them."};
    argp_err_exit_status = USAGE_ERROR;
    argp_parse(&parser, argc, argv, 0, NULL, settings);
    setlocale(LC_CTYPE, "C.UTF-8");
    /* A closed pipe and a file at its size limit are errors to report, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (serve(settings) == KGEN_OK)
        return EXIT_SUCCESS;
    kg_log(LOG_ERR, "%s", kg_error_message());
    kg_listen_stop();
    return EXIT_FAILURE;
}
