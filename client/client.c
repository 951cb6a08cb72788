#include "client/client.h"

#include "client/sized.h"

#include <stdlib.h>

const char *kgen_last_error(void) {
    return kg_error_message();
}

const char *kgen_version(void) {
    return KGEN_VERSION;
}

kgen_status kgen_open_ex(const kgen_open_options *options, kgen_client **client) {
    if (!client)
        return kg_fail(KGEN_INVALID, "\"client\" is NULL");
    *client = NULL;
    kgen_open_options ours;
    KG_TRY(kg_sized_convert(options, &ours, sizeof ours, "kgen_open_options"));
    if (ours.flags & ~(unsigned)KGEN_NO_AUTOSTART)
        return kg_fail(KGEN_INVALID, "unknown \"flags\" %#x", ours.flags);
    if (!(ours.timeout_seconds >= 0))
        return kg_fail(KGEN_INVALID, "\"timeout_seconds\" must not be negative");
    kgen_client *opened = calloc(1, sizeof *opened);
    if (!opened)
        return kg_fail_memory();
    kgen_status status = kg_link_open(&opened->link, &ours);
    if (status == KGEN_OK)
        *client = opened;
    else
        free(opened);
    return status;
}

kgen_status kgen_open(const char *socket_path, kgen_client **client) {
    return kgen_open_ex(&(kgen_open_options){sizeof(kgen_open_options), socket_path, 0, 0}, client);
}

void kgen_close(kgen_client *client) {
    if (!client)
        return;
    kg_link_close(&client->link);
    kg_cache_clear(&client->cache);
    kg_devices_close(client->devices);
    free(client);
}
