/* What the format readers share. A reader is offered each line in turn. It returns false if the
 * line is not in its format; otherwise it passes each problem to kg_reader_add as JSON, and any
 * failure to kg_reader_check. */
#ifndef KG_TUNER_WORKLOAD_READER_H
#define KG_TUNER_WORKLOAD_READER_H

#include "tuner/workload/workload.h"

/* benchdnn's options stay in force for the lines after them. */
enum { KG_BENCHDNN_OPTIONS = 12, KG_BENCHDNN_VALUE_SIZE = 256 };

typedef struct {
    char values[KG_BENCHDNN_OPTIONS][KG_BENCHDNN_VALUE_SIZE];
    char unknown[KG_BENCHDNN_VALUE_SIZE]; /* an option that we cannot honour */
    bool other_driver;                    /* pooling, say */
    bool transposed;                      /* --deconv */
} kg_benchdnn_state;

typedef struct {
    kg_workload *workload;
    const char *origin;
    size_t line;
    size_t found;      /* problems met in this file, refused ones included */
    kgen_status fatal; /* a failure that ends the reading, with its message still set */
    kg_benchdnn_state benchdnn;
} kg_reader;

/* One command of a line, split at white space, with no comment, pipe or redirection. */
typedef struct {
    int count;
    char **words;
} kg_words;

/* Validates a problem and counts it `count` times. Takes `json`, which may be NULL. */
kgen_status kg_reader_add(kg_reader *reader, cJSON *json, int64_t count);

/* Reports a failure against the current line. Returns true, for a reader to end with. */
bool kg_reader_check(kg_reader *reader, kgen_status status);

/* Returns how much of the text it has read: 0 if no JSON problem starts there. */
size_t kg_read_json(kg_reader *reader, const char *text, size_t length);

bool kg_read_benchdnn(kg_reader *reader, kg_words line);
bool kg_read_blas_bench(kg_reader *reader, kg_words line);
bool kg_read_miopen(kg_reader *reader, kg_words line);
bool kg_read_rocmlir(kg_reader *reader, kg_words line);
bool kg_read_tunableop(kg_reader *reader, kg_words line);

/* The words from `first` on. */
kg_words kg_words_from(kg_words line, int first);

/* The position of the word that runs `program`, under any path, or -1. */
int kg_words_find_program(kg_words line, const char *program);

/* Neither a dash nor an arrow nor a negative whole number is one. */
bool kg_is_flag(const char *word);

/* The position of the first flag, or the line's length. */
int kg_words_first_flag(kg_words line);

/* Whether `word` is among the space-separated `names`. Only -x flags mind the letter case. */
bool kg_among(const char *word, const char *names);

/* Whether any word is among the space-separated `names`. */
bool kg_words_have(kg_words line, const char *names);

/* Another tool's space-separated spellings of one of our names. Tables end with a NULL row. */
typedef struct {
    const char *theirs, *ours;
} kg_spelling;

/* NULL where the table lacks the word. */
const char *kg_translate(const kg_spelling table[], const char *word);

/* Reads the digits at `*text` and moves past them. False if none, or far too many. */
bool kg_take_size(const char **text, int64_t *size);

/* a * b for sizes, held at a value that validation refuses rather than overflowing. */
int64_t kg_size_product(int64_t a, int64_t b);

/* The line ends in a text: LF, CRLF or a lone CR. */
size_t kg_count_line_ends(const char *text, size_t length);

#endif
