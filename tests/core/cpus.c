/// Reading a CPU quota, from trees that are laid out as the kernel's cgroup documentation says.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cpus.h"
#include "fixture.h"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): paths and lines are joined on purpose.
#define GROUPS "proc/self/cgroup"
#define MOUNTS "proc/self/mountinfo"
#define V2 "sys/fs/cgroup/"
#define V1 "sys/fs/cgroup/cpu/"

/// `files` has each file's path and then its text, and ends with NULL.
static uint32_t quota_in(const char* const* files) {
    char root[] = "/tmp/tenon-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (; *files; files += 2) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", root, files[0]);
        for (char* slash = strchr(path + sizeof root, '/'); slash; slash = strchr(slash + 1, '/')) {
            *slash = '\0';
            mkdir(path, 0700);
            *slash = '/';
        }
        FILE* file = fopen(path, "w");
        assert_non_null(file);
        fputs(files[1], file);
        fclose(file);
    }
    const uint32_t quota = tn_cpu_quota(root);
    remove_tree(root);
    return quota;
}

#define QUOTA(...) quota_in((const char* const[]){__VA_ARGS__, NULL})

static void a_quota_is_rounded_up_to_whole_cpus(void** state) {
    (void)state;
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2 "cpu.max", "400000 100000\n"), 4);
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2 "cpu.max", "150000 100000\n"), 2);
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2 "cpu.max", "1000 100000\n"), 1);
}

static void no_limit_and_unreadable_files_give_no_quota(void** state) {
    (void)state;
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2 "cpu.max", "max 100000\n"), UINT32_MAX);
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2 "cpu.max", "100000 0\n"), UINT32_MAX);
    assert_int_equal(QUOTA(GROUPS, "0::/\n", V2 "cpu.max", ""), UINT32_MAX);
    assert_int_equal(QUOTA(GROUPS, "1:cpu:/\n", V1 "cpu.cfs_quota_us", "-1\n"), UINT32_MAX);
    assert_int_equal(QUOTA(GROUPS, "nonsense\n0::/a\n", MOUNTS, " - cgroup2 \n"), UINT32_MAX);
    assert_int_equal(QUOTA(V2 "cpu.max", "100000 100000\n"), UINT32_MAX);
}

static void the_least_of_nested_limits_holds(void** state) {
    (void)state;
    assert_int_equal(QUOTA(GROUPS, "0::/pod/box/task\n", V2 "pod/cpu.max", "300000 100000\n",
                           V2 "pod/box/cpu.max", "800000 100000\n", V2 "pod/box/task/cpu.max",
                           "max 100000\n", V2 "other/cpu.max", "100000 100000\n"),
                     3);
}

static void version_1_is_read_from_the_hierarchy_of_the_cpu_controller(void** state) {
    (void)state;
    assert_int_equal(QUOTA(GROUPS, "3:cpuset:/b\n2:cpuacct,cpu:/a\n0::/\n", V1 "a/cpu.cfs_quota_us",
                           "250000\n", V1 "a/cpu.cfs_period_us", "50000\n", V1 "b/cpu.cfs_quota_us",
                           "50000\n", V1 "b/cpu.cfs_period_us", "50000\n"),
                     5);
}

static void a_container_sees_its_own_subtree_at_the_mount_point(void** state) {
    (void)state;
    assert_int_equal(
        QUOTA(GROUPS, "2:cpu,cpuacct:/docker/f00/job\n", MOUNTS,
              "7 6 0:3 /docker/f00 /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
              "8 6 0:4 /docker/f0 /other ro - cgroup cgroup rw,cpu,cpuacct\n"
              "9 6 0:4 /docker/f00 /my\\040groups ro master:1 - cgroup cgroup rw,cpu,cpuacct\n",
              "my groups/cpu.cfs_quota_us", "600000\n", "my groups/cpu.cfs_period_us", "100000\n",
              "my groups/job/cpu.cfs_quota_us", "200000\n", "my groups/job/cpu.cfs_period_us",
              "100000\n"),
        2);
}

// NOLINTEND(bugprone-suspicious-missing-comma)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quota_is_rounded_up_to_whole_cpus),
        cmocka_unit_test(no_limit_and_unreadable_files_give_no_quota),
        cmocka_unit_test(the_least_of_nested_limits_holds),
        cmocka_unit_test(version_1_is_read_from_the_hierarchy_of_the_cpu_controller),
        cmocka_unit_test(a_container_sees_its_own_subtree_at_the_mount_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
