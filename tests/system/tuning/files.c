/// The kit's tuning tables when memory runs out, and its files when writing goes wrong.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tenon/kit/tuning.h>
#include <unistd.h>

enum { STORED_ROWS = 3, MANY_ROWS = 2000, NOBODY = 65534 };

typedef struct folder {
    char path[64];
    char file[80];
    char draft[96];
} folder;

/// Adds `count` rows for `device` to the file.
typedef struct addition {
    const char* path;
    const char* device;
    int count;
    bool dies;  ///< After its last write, and before the file is replaced.
} addition;

static tn_status write_addition(void* user, tn_writer* writer, tn_message* why) {
    const addition* added = user;
    tn_kit_tuning table = {0};
    tn_status status = tn_kit_tuning_read(&table, added->path, why);
    if (status == TN_NOT_FOUND) status = TN_OK;
    for (int i = 0; i < added->count && status == TN_OK; i++) {
        char key[32];
        snprintf(key, sizeof key, "kernel_%d", i);
        status = tn_kit_tuning_put(&table, &(tn_kit_tuning_row){"acme", added->device, key}, why);
    }
    if (status == TN_OK) {
        status = tn_kit_tuning_write(&table, TN_KIT_TUNING_TENON, writer, NULL, why);
    }
    tn_kit_tuning_release(&table);
    if (added->dies) raise(SIGKILL);
    return status;
}

static tn_status add(addition added, tn_message* why) {
    return tn_kit_tuning_replace(added.path, write_addition, &added, why);
}

static size_t count_rows(const char* path) {
    tn_kit_tuning table = {0};
    tn_message why;
    if (tn_kit_tuning_read(&table, path, &why) != TN_OK) fail_msg("%s", why.text);
    const size_t count = table.count;
    tn_kit_tuning_release(&table);
    return count;
}

static int make_folder(void** state) {
    folder* f = calloc(1, sizeof *f);
    *state = f;
    if (!f) return -1;
    snprintf(f->path, sizeof f->path, "/tmp/tenon-tuning-XXXXXX");
    if (!mkdtemp(f->path)) return -1;
    snprintf(f->file, sizeof f->file, "%s/a file", f->path);
    snprintf(f->draft, sizeof f->draft, "%s.partial", f->file);
    tn_message why;
    return add((addition){f->file, "stored", STORED_ROWS}, &why);
}

/// Fails if a test has left anything but the file.
static int remove_folder(void** state) {
    folder* f = *state;
    const bool removed = chmod(f->path, 0700) == 0 && unlink(f->file) == 0 && rmdir(f->path) == 0;
    free(f);
    return removed ? 0 : -1;
}

static pid_t start(bool (*work)(const folder* f), const folder* f) {
    const pid_t child = fork();
    if (child == 0) _exit(work(f) ? 0 : 1);
    assert_true(child > 0);
    return child;
}

static int status_of(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static bool die_while_writing(const folder* f) {
    tn_message why;
    return add((addition){f->file, "lost", MANY_ROWS, .dies = true}, &why) == TN_OK;
}

static void a_killed_writer_loses_nothing_and_blocks_nobody(void** state) {
    const folder* f = *state;
    assert_int_equal(WTERMSIG(status_of(start(die_while_writing, f))), SIGKILL);
    struct stat draft;
    assert_int_equal(stat(f->draft, &draft), 0);
    assert_int_equal(draft.st_size, 0);
    assert_int_equal(count_rows(f->file), STORED_ROWS);
    tn_message why;
    assert_int_equal(add((addition){f->file, "next", 1}, &why), TN_OK);
    assert_int_equal(count_rows(f->file), STORED_ROWS + 1);
}

static bool is_refused(const folder* f, int rows, const char* cause) {
    tn_message why;
    return add((addition){f->file, "lost", rows}, &why) == TN_IO_ERROR &&
           strstr(why.text, f->file) && strstr(why.text, cause);
}

/// A limit on the size of files fails writes as a full disk does: with few rows at the last flush,
/// and with many on the way.
static bool write_without_room(const folder* f) {
    signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){64, 64}) == 0 &&
           is_refused(f, 1, "too large") && is_refused(f, MANY_ROWS, "too large");
}

static void a_full_disk_loses_nothing(void** state) {
    const folder* f = *state;
    assert_int_equal(status_of(start(write_without_room, f)), 0);
    assert_int_equal(count_rows(f->file), STORED_ROWS);
}

/// Permissions do not hold for root.
static bool write_without_permission(const folder* f) {
    return (geteuid() != 0 || setuid(NOBODY) == 0) && is_refused(f, 1, "Permission denied");
}

static void a_read_only_folder_or_file_loses_nothing(void** state) {
    const folder* f = *state;
    const mode_t modes[][2] = {{0555, 0666}, {0777, 0444}};
    for (size_t i = 0; i < TN_COUNT(modes); i++) {
        assert_int_equal(chmod(f->path, modes[i][0]) | chmod(f->file, modes[i][1]), 0);
        assert_int_equal(status_of(start(write_without_permission, f)), 0);
        assert_int_equal(count_rows(f->file), STORED_ROWS);
    }
}

enum { WRITERS = 4, TURNS = 15 };

static bool add_rows_one_by_one(const folder* f) {
    for (int turn = 0; turn < TURNS; turn++) {
        char device[32];
        snprintf(device, sizeof device, "%d.%d", (int)getpid(), turn);
        tn_message why;
        if (add((addition){f->file, device, 1}, &why) != TN_OK) return false;
    }
    return true;
}

static void writers_at_once_lose_nothing(void** state) {
    const folder* f = *state;
    pid_t children[WRITERS];
    for (int i = 0; i < WRITERS; i++) children[i] = start(add_rows_one_by_one, f);
    for (int i = 0; i < WRITERS; i++) assert_int_equal(status_of(children[i]), 0);
    assert_int_equal(count_rows(f->file), STORED_ROWS + WRITERS * TURNS);
}

typedef struct failing_host {
    tn_host base;
    int allowed;
    int live;
} failing_host;

static void* allocate_or_fail(const tn_host* host, size_t bytes) {
    failing_host* self = (failing_host*)host;
    if (self->allowed-- == 0) return NULL;
    self->live++;
    return calloc(bytes, 1);
}

static void release(const tn_host* host, void* memory) {
    ((failing_host*)host)->live -= memory != NULL;
    free(memory);
}

static void each_failed_allocation_is_an_error_and_leaks_nothing(void** state) {
    const folder* f = *state;
    tn_message why;
    assert_int_equal(add((addition){f->file, "more", 40}, &why), TN_OK);
    for (int allowed = 0;; allowed++) {
        failing_host host = {{.allocate = allocate_or_fail, .release = release}, allowed};
        tn_kit_tuning table = {&host.base};
        tn_status status = tn_kit_tuning_read(&table, f->file, &why);
        if (status == TN_OK) status = tn_kit_tuning_parse(&table, "note", "# last", 6, &why);
        tn_kit_tuning_release(&table);
        assert_int_equal(host.live, 0);
        assert_int_equal(status, host.allowed < 0 ? TN_NO_MEMORY : TN_OK);
        if (status != TN_OK) continue;
        assert_true(allowed > 40);
        return;
    }
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_killed_writer_loses_nothing_and_blocks_nobody),
        IN_FOLDER(a_full_disk_loses_nothing),
        IN_FOLDER(a_read_only_folder_or_file_loses_nothing),
        IN_FOLDER(writers_at_once_lose_nothing),
        IN_FOLDER(each_failed_allocation_is_an_error_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
