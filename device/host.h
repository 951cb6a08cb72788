/* This process's share of the machine, with affinity and control groups taken into account. */
#ifndef KG_DEVICE_HOST_H
#define KG_DEVICE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int kg_host_cpus(void);
int64_t kg_host_memory(void);
int64_t kg_host_available_memory(void);

/* In a file of "KEY: VALUE" or "KEY VALUE" lines, the first value of `key`. An empty key gives
 * the first line. */
bool kg_host_field(const char *path, const char *key, char *value, size_t size);

/* The same for a number, or `otherwise` where there is none. */
int64_t kg_host_number(const char *path, const char *key, int64_t otherwise);

#endif
