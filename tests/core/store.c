#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/byte_buffer.h"
#include "store/store.h"

static void assert_digest(const char* text, size_t repeats, const char* expected) {
    tn_sha256 hash = tn_sha256_start();
    for (size_t i = 0; i < repeats; i++) tn_sha256_add(&hash, text, strlen(text));
    const tn_digest digest = tn_sha256_finish(&hash);
    char hex[65];
    for (size_t i = 0; i < 32; i++) snprintf(hex + 2 * i, 3, "%02x", digest.bytes[i]);
    assert_string_equal(hex, expected);
}

static void sha256_gives_the_published_digests(void** state) {
    (void)state;
    assert_digest("", 1, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    assert_digest("abc", 1, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_digest("aaaaa", 200000,
                  "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

static int remove_file(const char* path, const struct stat* status, int kind, struct FTW* place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

enum { LARGE = 4096, NOBODY = 65534 };

typedef struct cache {
    char root[32];
    char path[64];
} cache;

static const tn_digest stored_key = {{1}};
static const tn_digest other_key = {{2}};

/// The payload is `size` bytes of `value`.
static tn_status put(const cache* c, const tn_digest* key, int value, size_t size,
                     tn_message* why) {
    uint8_t payload[LARGE];
    memset(payload, value, size);
    return tn_store_put(c->path, key, payload, size, why);
}

/// The value of the entry's bytes; -1 if there is no entry, or they differ.
static int get(const cache* c, const tn_digest* key) {
    tn_message why;
    tn_byte_buffer payload = tn_byte_buffer_of(NULL);
    const bool is_whole = tn_store_get(c->path, key, &payload.writer, &why) == TN_OK &&
                          memcmp(payload.data, payload.data + 1, payload.size - 1) == 0;
    const int value = is_whole ? payload.data[0] : -1;
    free(payload.data);
    return value;
}

static void an_entry_of_release_1_0_opens(void** state) {
    (void)state;
    assert_int_equal(chdir(SAMPLES), 0);
    assert_int_equal(get(&(cache){.path = "cache"}, &stored_key), 7);
}

static int count_files(const cache* c) {
    DIR* listing = opendir(c->path);
    assert_non_null(listing);
    int count = 0;
    for (const struct dirent* entry = readdir(listing); entry; entry = readdir(listing))
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

/// It starts with one entry, of sevens.
static int make_cache(void** state) {
    static cache c;
    *state = &c;
    umask(022);
    snprintf(c.root, sizeof c.root, "/tmp/tenon-store-XXXXXX");
    if (!mkdtemp(c.root) || chmod(c.root, 0755) != 0) return -1;
    snprintf(c.path, sizeof c.path, "%s/not yet/there", c.root);
    assert_int_equal(get(&c, &stored_key), -1);
    return put(&c, &stored_key, 7, 10, NULL);
}

static int remove_cache(void** state) {
    const cache* c = *state;
    chmod(c->path, 0755);
    return nftw(c->root, remove_file, 4, FTW_DEPTH | FTW_PHYS);
}

static pid_t start(bool (*work)(const cache* c), const cache* c) {
    const pid_t child = fork();
    if (child == 0) _exit(work(c) ? 0 : 1);
    assert_true(child > 0);
    return child;
}

/// Waits until the child ends or stops.
static int status_of(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    return status;
}

/// A limit on the size of files fails a write as a full disk does, and sends a signal in the middle
/// of it.
static bool write_past_limit(const cache* c, void (*handler)(int)) {
    tn_message why;
    signal(SIGXFSZ, handler);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGE / 2, LARGE / 2}) == 0 &&
           put(c, &stored_key, 8, LARGE, &why) == TN_IO_ERROR && strstr(why.text, "too large");
}

static bool write_without_room(const cache* c) {
    return write_past_limit(c, SIG_IGN);
}

static void a_full_disk_loses_nothing_and_leaves_nothing(void** state) {
    const cache* c = *state;
    assert_int_equal(status_of(start(write_without_room, c)), 0);
    assert_int_equal(get(c, &stored_key), 7);
    assert_int_equal(count_files(c), 1);
}

static void stop(int signal_number) {
    (void)signal_number;
    raise(SIGSTOP);
}

static bool stop_while_writing(const cache* c) {
    return write_past_limit(c, stop);
}

static void a_writer_blocks_nobody_and_leaves_nothing_when_it_is_killed(void** state) {
    const cache* c = *state;
    const pid_t writer = start(stop_while_writing, c);
    assert_true(WIFSTOPPED(status_of(writer)));
    const int old_value = get(c, &stored_key);
    const tn_status beside_writer = put(c, &stored_key, 9, LARGE, NULL);
    assert_int_equal(kill(writer, SIGKILL), 0);
    assert_int_equal(WTERMSIG(status_of(writer)), SIGKILL);
    assert_int_equal(old_value, 7);
    assert_int_equal(beside_writer, TN_OK);
    assert_int_equal(count_files(c), 1);

    // On a file system without unnamed files it leaves a draft, which the next writer removes.
    char draft[256];
    snprintf(draft, sizeof draft, "%s/%064d.1-2.partial", c->path, 0);
    assert_int_equal(close(creat(draft, 0644)), 0);
    assert_int_equal(put(c, &other_key, 1, 10, NULL), TN_OK);
    assert_int_equal(count_files(c), 2);
    assert_int_equal(get(c, &stored_key), 9);
    assert_int_equal(get(c, &other_key), 1);
}

static void other_files_in_the_directory_stay(void** state) {
    const cache* c = *state;
    static const char* const formats[] = {"%s/%063d.1.partial", "%s/%064d.notes.partial",
                                          "%s/%064d.1.partial.txt"};
    for (int i = 0; i < 3; i++) {
        char path[256];
        snprintf(path, sizeof path, formats[i], c->path, 0);
        assert_int_equal(close(creat(path, 0644)), 0);
    }
    assert_int_equal(put(c, &stored_key, 8, 10, NULL), TN_OK);
    assert_int_equal(count_files(c), 4);
}

/// Permissions do not hold for root.
static bool use_without_permission(const cache* c) {
    tn_message why;
    return (geteuid() != 0 || setuid(NOBODY) == 0) &&
           put(c, &stored_key, 8, 10, &why) == TN_IO_ERROR &&
           strstr(why.text, "Permission denied") && get(c, &stored_key) == 7;
}

static void a_read_only_cache_still_serves_its_entries(void** state) {
    const cache* c = *state;
    assert_int_equal(chmod(c->path, 0555), 0);
    assert_int_equal(status_of(start(use_without_permission, c)), 0);
    assert_int_equal(count_files(c), 1);
}

enum { PROCESSES = 3, THREADS = 2, TURNS = 12 };

/// Replaces the entry that all share, and adds entries of its own. NULL if anything is amiss.
static void* write_and_read(void* user) {
    const cache* c = user;
    const pid_t thread = gettid();
    for (int turn = 0; turn < TURNS; turn++) {
        tn_digest own = {{3, (uint8_t)turn}};
        memcpy(own.bytes + 2, &thread, sizeof thread);
        if (put(c, &stored_key, turn, LARGE - (size_t)turn, NULL) != TN_OK) return NULL;
        if (put(c, &own, turn, LARGE, NULL) != TN_OK) return NULL;
        if (get(c, &stored_key) < 0 || get(c, &own) != turn) return NULL;
    }
    return user;
}

static bool write_on_two_threads(const cache* c) {
    pthread_t thread;
    void* theirs = NULL;
    if (pthread_create(&thread, NULL, write_and_read, (void*)c) != 0) return false;
    const void* ours = write_and_read((void*)c);
    return pthread_join(thread, &theirs) == 0 && ours && theirs;
}

static void writers_at_once_lose_nothing(void** state) {
    const cache* c = *state;
    pid_t writers[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) writers[i] = start(write_on_two_threads, c);
    for (int i = 0; i < PROCESSES; i++) assert_int_equal(status_of(writers[i]), 0);
    assert_int_equal(count_files(c), 1 + PROCESSES * THREADS * TURNS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_cache, remove_cache)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sha256_gives_the_published_digests),
        cmocka_unit_test(an_entry_of_release_1_0_opens),
        TEST(a_full_disk_loses_nothing_and_leaves_nothing),
        TEST(a_writer_blocks_nobody_and_leaves_nothing_when_it_is_killed),
        TEST(other_files_in_the_directory_stay),
        TEST(a_read_only_cache_still_serves_its_entries),
        TEST(writers_at_once_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
