/* `kgen-tune report`: one HTML page that needs no script and no other file. */
#include "tuner/cli/report.h"
#include "tuner/cli/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

extern const char kg_report_style[];

/* A growing block of memory that is written to as a stream. */
typedef struct {
    FILE *stream;
    char *data;
    size_t size;
} buffer;

/* One device's part of the page. Its plot comes first but is known last, so its rows wait here. */
typedef struct {
    FILE *out;
    kg_db *db;
    kg_phrase device;
    buffer rows, points;
    size_t row; /* counts through the whole page */
    size_t results, compared;
    double log_gain;
} section;

static kgen_status buffer_open(buffer *memory) {
    *memory = (buffer){0};
    memory->stream = open_memstream(&memory->data, &memory->size);
    return memory->stream ? KGEN_OK : kg_fail_memory();
}

/* Brings `data` and `size` up to date. */
static kgen_status buffer_settle(buffer *memory) {
    return fflush(memory->stream) == 0 && !ferror(memory->stream) ? KGEN_OK : kg_fail_memory();
}

static void buffer_close(buffer *memory) {
    if (memory->stream)
        fclose(memory->stream);
    free(memory->data);
    *memory = (buffer){0};
}

typedef struct {
    const char *toolchain; /* times compare only within one */
    buffer times;
} search;

static kgen_status add_trial(const kg_trial *trial, void *context) {
    search *trials = context;
    if (strcmp(trial->toolchain, trials->toolchain) == 0)
        fwrite(&trial->time_us, sizeof trial->time_us, 1, trials->times.stream);
    return KGEN_OK;
}

static kgen_status write_search(section *part, const kg_winner *winner) {
    search trials = {.toolchain = winner->toolchain};
    KG_TRY(buffer_open(&trials.times));
    kgen_status status = kg_db_each_trial(part->db, &winner->key, add_trial, &trials);
    if (status == KGEN_OK)
        status = buffer_settle(&trials.times);
    if (status == KGEN_OK) {
        size_t count = trials.times.size / sizeof(double);
        fprintf(part->rows.stream, "<td class=number>%zu<td>", count);
        kg_plot_search(part->rows.stream, (const double *)trials.times.data, count);
    }
    buffer_close(&trials.times);
    return status;
}

static kgen_status write_row(section *part, const kg_winner *winner) {
    kg_problem problem;
    KG_TRY(kg_problem_parse(winner->key.problem, &problem));
    bool simulated = kg_model_is_simulated(winner->key.device);
    kg_roofline_point point = {++part->row,
                               problem.op,
                               kg_problem_flops(&problem),
                               kg_problem_bytes(&problem),
                               winner->time_us,
                               kg_describe_problem(&problem)};
    bool timed = !simulated && winner->time_us > 0;
    if (timed)
        fwrite(&point, sizeof point, 1, part->points.stream);
    double gain = timed ? winner->first_us / winner->time_us : 0;
    part->results++;
    part->compared += gain > 0;
    part->log_gain += gain > 0 ? log(gain) : 0;

    FILE *out = part->rows.stream;
    fprintf(out, "\n<tr id=r%zu><td title='", point.row);
    kg_html_text(out, winner->key.problem);
    fputs("'>", out);
    kg_html_text(out, point.label.text);
    fprintf(out, " <small>%s</small>", kg_result_caveats(winner).text);
    fprintf(out, "<td class=number>%s<td class=number>%s<td class=number>%s",
            kg_describe_time(winner->time_us, simulated).text,
            kg_describe_rate(&problem, winner->time_us, simulated).text,
            gain > 0 ? kg_phrase_of("%.2f&times;", gain).text : "-");
    KG_TRY(write_search(part, winner));
    fputs("<td><code>", out);
    kg_html_text(out, kg_describe_config(winner->config).text);
    fputs("</code>", out);
    return KGEN_OK;
}

static kgen_status write_section(section *part) {
    if (part->results == 0)
        return KGEN_OK;
    KG_TRY(buffer_settle(&part->rows));
    KG_TRY(buffer_settle(&part->points));
    FILE *out = part->out;
    fputs("<h2>", out);
    kg_html_text(out, part->device.text);
    fprintf(out, "</h2>\n<p>%zu %s.", part->results, part->results == 1 ? "problem" : "problems");
    if (part->compared > 0)
        fprintf(out, " Tuning gained %.2f&times; over the first answers, as a geometric mean.",
                exp(part->log_gain / (double)part->compared));
    fputs(" A search shows the speed of each tiling in the order tried, and the best so far.</p>\n",
          out);
    kg_plot_roofline(out, (const kg_roofline_point *)part->points.data,
                     part->points.size / sizeof(kg_roofline_point));
    fprintf(out,
            "<div class=scroll><table><tr><th>Problem<th class=number>Time<th class=number>GFLOP/s"
            "<th class=number>Gain<th class=number>Trials<th>Search<th>Tiling%s\n</table></div>\n",
            part->rows.data);
    return KGEN_OK;
}

static kgen_status add_result(const kg_winner *winner, void *context) {
    section *part = context;
    kg_phrase device = kg_phrase_of("%s", winner->key.device);
    if (part->results == 0 || strcmp(device.text, part->device.text) != 0) {
        KG_TRY(write_section(part));
        buffer_close(&part->rows);
        buffer_close(&part->points);
        *part = (section){.out = part->out, .db = part->db, .device = device, .row = part->row};
        KG_TRY(buffer_open(&part->rows));
        KG_TRY(buffer_open(&part->points));
    }
    return write_row(part, winner);
}

static kgen_status write_page(kg_db *db, const kg_filter *filter, FILE *out) {
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
            "<meta name=viewport content='width=device-width'>\n<title>kgen report</title>\n"
            "<style>\n%s</style>\n<h1>kgen report</h1>\n",
            kg_report_style);
    section part = {.out = out, .db = db};
    kgen_status status = kg_db_each_matching(db, filter, add_result, &part);
    if (status == KGEN_OK)
        status = write_section(&part);
    if (part.row == 0)
        fputs("<p>No results yet: <code>kgen-tune run FILE</code> makes some.</p>\n", out);
    fputs("</html>\n", out);
    buffer_close(&part.rows);
    buffer_close(&part.points);
    return status;
}

static bool is_same_file(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

kgen_status kg_report_command(const kg_options *options) {
    const char *path = options->out            ? options->out
                       : isatty(STDOUT_FILENO) ? "kgen-report.html"
                                               : "-";
    bool to_file = strcmp(path, "-") != 0;
    kg_db *db;
    KG_TRY(kg_open_existing(options, &db));
    if (to_file && is_same_file(path, kg_db_path(db))) {
        kg_db_close(db);
        return kg_fail(KGEN_INVALID, "--out %s would overwrite the database", path);
    }
    FILE *out = to_file ? fopen(path, "we") : stdout;
    kgen_status status = out ? write_page(db, &options->filter, out) : KGEN_OK;
    if (!out || (to_file && (ferror(out) | fclose(out))))
        status = kg_fail_errno(KGEN_SYSTEM, "cannot write %s", path);
    kg_db_close(db);
    if (status == KGEN_OK && to_file)
        fprintf(stderr, "Wrote %s\n", path);
    return status;
}
