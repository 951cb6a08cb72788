/* The progress bar, and stopping cleanly at an interrupt. */
#include "tuner/cli/cli.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20 };

static atomic_bool interrupted;

int kg_terminal_columns(int descriptor) {
    struct winsize size = {0};
    ioctl(descriptor, TIOCGWINSZ, &size);
    return size.ws_col > 0 ? size.ws_col : 80;
}

bool kg_progress_is_shown(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void kg_progress_draw(double fraction, const char *text) {
    if (!kg_progress_is_shown())
        return;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i + 0.5 < fraction * BAR_WIDTH ? '#' : '-';
    /* A line that wrapped could not be drawn over. */
    int columns = kg_terminal_columns(STDERR_FILENO);
    fprintf(stderr, "\r%.*s\033[K", columns - 1, kg_phrase_of("[%s] %s", bar, text).text);
}

void kg_progress_clear(void) {
    if (kg_progress_is_shown())
        fputs("\r\033[K", stderr);
}

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = true;
}

void kg_catch_interrupts(void) {
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool kg_interrupted(void) {
    return interrupted;
}
