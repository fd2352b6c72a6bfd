#include "registry/screening.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/byte_buffer.h"
#include "base/hash.h"
#include "registry/isolation.h"
#include "registry/library.h"
#include "store/user_cache.h"

enum {
    TIME_LIMIT_MS = 5000,
    /// A failure may have had a cause that cannot be seen from here, such as a library that has
    /// since been mended. So it is tried again after a while: a hang, which is costly, seldom.
    CRASH_KEPT_S = 60 * 60,
    HANG_KEPT_S = 24 * 60 * 60,
};

/// What is stored under the file's real path. Zero-terminated texts follow it: the libraries that
/// were loaded, or else the reason for the failure.
typedef struct record {
    uint64_t file;        ///< See `hash_file`.
    uint64_t conditions;  ///< See `hash_conditions`.
    int64_t time_s;
    uint32_t limit_ms;
    tn_load_outcome outcome;
} record;

static uint64_t hash_file(uint64_t hash, const char* path) {
    struct stat file;
    if (stat(path, &file) != 0) return hash;
    const int64_t identity[] = {(int64_t)file.st_ino, file.st_size,        file.st_mtim.tv_sec,
                                file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    return tn_hash_bytes(hash, identity, sizeof identity);
}

static bool starts_with(const char* text, const char* start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/// A plugin may exit for want of a variable of its own, and finding that out again is quick. So a
/// crash holds only in the same environment, but for what a shell or a user of Tenon varies.
static bool matters(const char* variable, tn_load_outcome outcome) {
    static const char* const varying[] = {"_=", "PWD=", "OLDPWD=", "SHLVL=", "TENON_"};
    if (outcome != TN_LOAD_DIED) return starts_with(variable, "LD_");
    for (size_t i = 0; i < TN_COUNT(varying); i++) {
        if (starts_with(variable, varying[i])) return false;
    }
    return true;
}

static tn_load_outcome outcome_of(const tn_byte_buffer* entry) {
    return ((const record*)entry->data)->outcome;
}

static const char* texts_of(const tn_byte_buffer* entry) {
    return (const char*)entry->data + sizeof(record);
}

/// All beside the file that the entry's outcome may depend on.
static uint64_t hash_conditions(const tn_byte_buffer* entry) {
    const tn_load_outcome outcome = outcome_of(entry);
    uint64_t hash = hash_file(0, "/etc/ld.so.cache");
    for (char** each = environ; each && *each; each++) {
        if (matters(*each, outcome)) hash += tn_hash_bytes(0, *each, strlen(*each));
    }
    const char* end = outcome == TN_LOAD_SURVIVED ? (const char*)entry->data + entry->size : NULL;
    for (const char* library = texts_of(entry); end && library < end;
         library += strlen(library) + 1) {
        hash = hash_file(hash, library);
    }
    return hash;
}

static bool still_holds(const tn_byte_buffer* entry, const record* now) {
    if (entry->size <= sizeof(record) || entry->data[entry->size - 1] != '\0') return false;
    const record* then = (const record*)entry->data;
    if (then->file != now->file || then->conditions != hash_conditions(entry)) return false;
    const uint64_t age_s = (uint64_t)now->time_s - (uint64_t)then->time_s;
    if (then->outcome == TN_LOAD_HUNG)
        return age_s < HANG_KEPT_S && now->limit_ms <= then->limit_ms;
    return then->outcome == TN_LOAD_SURVIVED || age_s < CRASH_KEPT_S;
}

/// Fills the empty `entry`. Fails with `TN_UNSUPPORTED` if the trial shows nothing.
static tn_status run_trial(tn_runtime* runtime, const char* path, record now, tn_byte_buffer* entry,
                           tn_message* why) {
    TN_TRY(entry->writer.write(&entry->writer, &now, sizeof now, why));
    tn_module* isolator = NULL;
    TN_TRY(tn_open_isolator(runtime, &isolator, why));
    const tn_status status = isolator->isolation.try_loading(
        &runtime->isolation_host.host, path, now.limit_ms, &now.outcome, &entry->writer, why);
    tn_module_release(isolator);
    TN_TRY(status);
    record* head = (record*)entry->data;
    head->outcome = now.outcome;
    head->conditions = hash_conditions(entry);
    return TN_OK;
}

static tn_digest key_of(const char* real_path) {
    static const char tag[] = "screening " TN_VERSION;
    tn_sha256 hash = tn_sha256_start();
    tn_sha256_add(&hash, tag, sizeof tag);
    tn_sha256_add(&hash, real_path, strlen(real_path));
    return tn_sha256_finish(&hash);
}

/// Fills `entry` from the cache, or else by a trial.
static tn_status find_outcome(tn_runtime* runtime, const char* real_path, tn_byte_buffer* entry,
                              tn_message* why) {
    const uint32_t asked_ms = runtime->isolation_timeout_ms;
    const record now = {
        .file = hash_file(0, real_path),
        .time_s = time(NULL),
        .limit_ms = asked_ms && asked_ms < TIME_LIMIT_MS ? asked_ms : TIME_LIMIT_MS};
    const tn_digest key = key_of(real_path);
    const bool has_cache = runtime->has_user_cache;
    if (has_cache && tn_user_cache_get(&key, &entry->writer, why) == TN_OK &&
        still_holds(entry, &now)) {
        return TN_OK;
    }
    entry->size = 0;
    TN_TRY(run_trial(runtime, real_path, now, entry, why));
    if (has_cache && tn_user_cache_put(&key, entry->data, entry->size, why) != TN_OK)
        tn_log(runtime, TN_LOG_DETAIL, "not cached: %s", why->text);
    if (outcome_of(entry) == TN_LOAD_DIED || outcome_of(entry) == TN_LOAD_HUNG)
        tn_log(runtime, TN_LOG_NOTICE, "%s. It is left out.", texts_of(entry));
    return TN_OK;
}

tn_status tn_screen_plugin(tn_runtime* runtime, const char* path, tn_message* why) {
    char real_path[PATH_MAX];
    struct stat identity;
    // Loading a file that fails these checks runs none of its code, and gives the reason.
    if (tn_library_check(path, real_path, &identity, why) != TN_OK) return TN_OK;
    if (tn_registry_holds(runtime, &identity)) return TN_OK;
    tn_byte_buffer entry = tn_byte_buffer_of(runtime->heap);
    tn_status status = find_outcome(runtime, real_path, &entry, why);
    if (status == TN_OK && outcome_of(&entry) == TN_LOAD_NO_PLUGIN) {
        // Such a library may start threads, which would crash once it was unloaded again.
        status = tn_fail(why, TN_INVALID, "%s", texts_of(&entry));
    } else if (status == TN_OK && outcome_of(&entry) != TN_LOAD_SURVIVED) {
        status =
            tn_fail(why, TN_INVALID, "%s. Rebuild it, or touch the file to have it tried again.",
                    texts_of(&entry));
    } else if (status != TN_OK && status != TN_NO_MEMORY) {
        tn_log(runtime, TN_LOG_DETAIL, "%s is loaded without a trial: %s", path, why->text);
        status = TN_OK;
    }
    tn_heap_release(runtime->heap, entry.data);
    return status;
}
