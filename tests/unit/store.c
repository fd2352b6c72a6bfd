#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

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

static void a_write_that_fails_keeps_the_old_entry(void** state) {
    (void)state;
    char root[] = "/tmp/tenon-store-XXXXXX";
    assert_non_null(mkdtemp(root));
    char directory[64];
    snprintf(directory, sizeof directory, "%s/not yet/there", root);
    const tn_digest key = {{1}};
    tn_message why;
    tn_byte_buffer payload = tn_byte_buffer_of(NULL);
    assert_int_equal(tn_store_get(directory, &key, &payload.writer, &why), TN_NOT_FOUND);
    assert_int_equal(tn_store_put(directory, &key, "old", sizeof "old", &why), TN_OK);

    static const char large[4096];
    struct rlimit unlimited;
    getrlimit(RLIMIT_FSIZE, &unlimited);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, unlimited.rlim_max});
    const tn_status status = tn_store_put(directory, &key, large, sizeof large, &why);
    setrlimit(RLIMIT_FSIZE, &unlimited);
    assert_int_equal(status, TN_IO_ERROR);

    assert_int_equal(tn_store_get(directory, &key, &payload.writer, &why), TN_OK);
    assert_string_equal((char*)payload.data, "old");
    free(payload.data);
    assert_int_equal(nftw(root, remove_file, 4, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sha256_gives_the_published_digests),
        cmocka_unit_test(a_write_that_fails_keeps_the_old_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
