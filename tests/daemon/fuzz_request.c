/* The request reader, and the promise that lets the daemon skip it: where a valid message has a
 * plain id, that is the id which a full parse finds. */
#include "daemon/request.h"

#include <stdlib.h>
#include <string.h>

static void read_get(const cJSON *params) {
    kg_get_params get;
    char *key;
    if (kg_get_params_read(params, &get) != KGEN_OK)
        return;
    if (kg_problem_key(&get.problem, &key) != KGEN_OK ||
        kg_problem_parse(key, &get.problem) != KGEN_OK)
        abort();
    free(key);
}

static void read_message(kg_span message) {
    kg_request request;
    kg_span id;
    bool plain = kg_request_find_plain_id(message, &id);
    if (kg_request_read(message, &request) == 0) {
        if (plain && (id.text != request.id.text || id.length != request.id.length))
            abort();
        read_get(request.params);
    }
    cJSON_Delete(request.json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data, *newline = size ? memchr(text, '\n', size) : NULL;
    kg_span line = kg_span_trim((kg_span){text, newline ? (size_t)(newline - text) : size});
    kg_span messages[KG_MAX_BATCH] = {line};
    int count = line.length > 0;
    if (count && line.text[0] == '[' && kg_request_split(line, messages, &count) != 0)
        return 0;
    for (int i = 0; i < count; i++)
        read_message(messages[i]);
    return 0;
}
