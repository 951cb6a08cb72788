#include "device/host.h"

#include "core/util.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool kg_host_field(const char *path, const char *key, char *value, size_t size) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[PATH_MAX];
    size_t length = strlen(key);
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, length) == 0;
    fclose(file);
    if (found) {
        const char *start = line + length + strspn(line + length, ": \t");
        snprintf(value, size, "%.*s", (int)strcspn(start, "\n"), start);
    }
    return found;
}

int64_t kg_host_number(const char *path, const char *key, int64_t otherwise) {
    char text[32], *end;
    if (!kg_host_field(path, key, text, sizeof text))
        return otherwise;
    int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 ? otherwise : number;
}

/* A limit that one control group's folder sets, or INT64_MAX. Each reads versions 2 and 1. */
typedef int64_t (*limit_reader)(const char *group);

static int64_t group_number(const char *group, const char *file, const char *key,
                            int64_t otherwise) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", group, file);
    return kg_host_number(path, key, otherwise);
}

static int64_t memory_limit(const char *group) {
    return kg_min(group_number(group, "memory.max", "", INT64_MAX),
                  group_number(group, "memory.limit_in_bytes", "", INT64_MAX));
}

/* Cached files give way, so only anonymous memory counts as used. */
static int64_t memory_left(const char *group) {
    int64_t used = group_number(group, "memory.stat", "anon ", 0) +
                   group_number(group, "memory.stat", "total_rss ", 0);
    return kg_max(0, memory_limit(group) - used);
}

static int64_t cpu_limit(const char *group) {
    int64_t quota = group_number(group, "cpu.max", "", 0), period;
    if (quota > 0) {
        char quota_text[24]; /* the line is "QUOTA PERIOD" */
        snprintf(quota_text, sizeof quota_text, "%lld", (long long)quota);
        period = group_number(group, "cpu.max", quota_text, 0);
    } else {
        quota = group_number(group, "cpu.cfs_quota_us", "", 0);
        period = group_number(group, "cpu.cfs_period_us", "", 0);
    }
    return quota > 0 && period > 0 ? kg_ceil_div(quota, period) : INT64_MAX;
}

/* The least of `limit` and the limits of every group that this process is in, or is below. */
static int64_t tightest(const char *controller, limit_reader read_limit, int64_t limit) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return limit;
    static const char root[] = "/sys/fs/cgroup";
    char line[PATH_MAX / 2], group[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line; /* "ID:CONTROLLERS:PATH", with no controllers in version 2 */
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        if (!path || (*controllers && !strstr(controllers, controller)))
            continue;
        snprintf(group, sizeof group, "%s/%s%s", root, controllers, path);
        for (; strlen(group) >= sizeof root; *strrchr(group, '/') = '\0')
            limit = kg_min(limit, read_limit(group));
    }
    fclose(file);
    return limit;
}

int kg_host_cpus(void) {
    cpu_set_t allowed;
    int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)kg_max(1, tightest("cpu", cpu_limit, cpus));
}

int64_t kg_host_memory(void) {
    return tightest("memory", memory_limit, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

int64_t kg_host_available_memory(void) {
    int64_t free_kib = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024;
    return tightest("memory", memory_left,
                    1024 * kg_host_number("/proc/meminfo", "MemAvailable", free_kib));
}
