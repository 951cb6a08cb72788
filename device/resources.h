/* What a compiler reports of a GPU kernel. A figure that it does not give is 0. */
#ifndef KG_DEVICE_RESOURCES_H
#define KG_DEVICE_RESOURCES_H

#include "device/compile.h"

kg_resources kg_resources_of_code_object(const void *code, size_t size);
kg_resources kg_resources_of_ptxas_log(const char *log);

#endif
