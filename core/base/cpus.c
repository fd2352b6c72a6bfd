#include "base/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct cgroup {
    const char* root;
    const char* path;  ///< Within its hierarchy.
    bool is_v2;
    uint32_t quota;  ///< The least so far, in CPUs.
} cgroup;

static FILE* open_in(const char* folder, const char* name) {
    char path[PATH_MAX];
    const bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX;
    return fits ? fopen(path, "re") : NULL;
}

/// Reads up to two numbers. "max", which stands for no limit, is read as 0.
static bool read_numbers(const char* folder, const char* name, long long out_numbers[static 2]) {
    FILE* file = open_in(folder, name);
    if (!file) return false;
    char line[64];
    char* rest = fgets(line, sizeof line, file);
    for (int i = 0; i < 2; i++) out_numbers[i] = rest ? strtoll(rest, &rest, 10) : 0;
    fclose(file);
    return true;
}

/// False if the folder has no file for a quota.
static bool read_quota(cgroup* group, const char* folder) {
    long long numbers[2];
    if (!read_numbers(folder, group->is_v2 ? "cpu.max" : "cpu.cfs_quota_us", numbers)) return false;
    const long long quota_us = numbers[0];
    if (quota_us <= 0) return true;
    if (!group->is_v2 && !read_numbers(folder, "cpu.cfs_period_us", numbers)) return true;
    const long long period_us = numbers[group->is_v2 ? 1 : 0];
    if (period_us > 0 && (quota_us - 1) / period_us < group->quota)
        group->quota = (uint32_t)((quota_us - 1) / period_us + 1);
    return true;
}

/// Reads the quotas from `path` up to `mount_point`. False if `path` itself has no such file.
static bool read_quotas(cgroup* group, const char* mount_point, const char* path) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", group->root, mount_point, path) >= PATH_MAX)
        return false;
    char* below = folder + strlen(group->root) + strlen(mount_point);
    if (strcmp(below, "/") == 0) *below = '\0';
    const bool is_there = read_quota(group, folder);
    for (char* slash = strrchr(below, '/'); slash; slash = strrchr(below, '/')) {
        *slash = '\0';
        read_quota(group, folder);
    }
    return is_there;
}

static bool lists_cpu(char* controllers) {
    while (controllers) {
        if (strcmp(strsep(&controllers, ",\n"), "cpu") == 0) return true;
    }
    return false;
}

/// mountinfo writes a space, a tab, a line break or a backslash as three octal digits.
static char* unescape(char* text) {
    char* to = text;
    for (const char* from = text; *from; to++) {
        const bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                               : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return text;
}

/// `line` is "ID PARENT DEVICE SUBTREE MOUNT_POINT ... - TYPE SOURCE OPTIONS". True if that mount
/// shows the group.
static bool read_from_mount(cgroup* group, char* line) {
    char* kind = strstr(line, group->is_v2 ? " - cgroup2 " : " - cgroup ");
    if (!kind || (!group->is_v2 && !lists_cpu(strrchr(kind, ' ') + 1))) return false;
    char* fields[5];
    for (int i = 0; i < 5; i++) fields[i] = strsep(&line, " ");
    if (!fields[4]) return false;
    const char* subtree = unescape(fields[3]);
    const size_t length = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(group->path, subtree, length) != 0 || !strchr("/", group->path[length]))
        return false;
    read_quotas(group, unescape(fields[4]), group->path + length);
    return true;
}

/// True if the group's files are at the usual mount point. That is tried first, as a machine with
/// many containers has a long list of mounts.
static bool read_hierarchy(cgroup* group) {
    if (read_quotas(group, group->is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group->path))
        return true;
    FILE* mounts = open_in(group->root, "proc/self/mountinfo");
    if (!mounts) return false;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, mounts) && !read_from_mount(group, line)) {
    }
    fclose(mounts);
    return false;
}

uint32_t tn_cpu_quota(const char* root) {
    cgroup group = {root, .quota = UINT32_MAX};
    FILE* groups = open_in(root, "proc/self/cgroup");
    if (!groups) return group.quota;
    // Each line is "ID:CONTROLLERS:PATH". That of version 2 names no controllers, and comes last.
    char line[PATH_MAX];
    for (char* rest; (rest = fgets(line, sizeof line, groups));) {
        strsep(&rest, ":");
        char* controllers = strsep(&rest, ":");
        if (!rest) continue;
        group.path = strsep(&rest, "\n");
        group.is_v2 = !*controllers;
        // A controller is in one hierarchy at most.
        if ((group.is_v2 || lists_cpu(controllers)) && read_hierarchy(&group)) break;
    }
    fclose(groups);
    return group.quota;
}

uint32_t tn_usable_cpus(void) {
    cpu_set_t mask;
    const uint32_t cpus = sched_getaffinity(0, sizeof mask, &mask) ? 1 : (uint32_t)CPU_COUNT(&mask);
    const uint32_t quota = cpus > 1 ? tn_cpu_quota("") : 1;
    return quota < cpus ? quota : cpus;
}
