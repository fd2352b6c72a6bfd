#include "files/writing.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <tenon/kit/atomic_file.h>
#include <unistd.h>

#include "base/allocation.h"
#include "base/report.h"
#include "files/claims.h"

typedef struct new_file {
    struct new_file* next;
    tn_kit_atomic_file file;
} new_file;

typedef struct entry {
    struct entry* next;
    char* path;
    ino_t inode;
} entry;

/// A process runs one command. Each list has the newest first.
static new_file* created;
static size_t created_count;
static entry* retired;
static entry* directories;

tn_status file_create(const char* path, FILE** out_stream, tn_message* why) {
    TN_TRY(claims_check_unread(path, why));
    // The file may be standard output, where what was printed comes first.
    fflush(stdout);
    new_file* added = allocate(1, sizeof *added);
    added->next = created;
    created = added;
    created_count++;
    TN_TRY(tn_kit_atomic_open(path, &added->file, why));
    *out_stream = added->file.stream;
    return TN_OK;
}

static bool descriptors_are_plenty(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && created_count < limit.rlim_cur / 2;
}

tn_status file_finish(tn_message* why) {
    tn_kit_atomic_file* file = &created->file;
    const bool is_sound = fflush(file->stream) == 0 && !ferror(file->stream);
    // While it stays open it has no name, and so goes with a process that is killed.
    if (is_sound && file->target && descriptors_are_plenty()) return TN_OK;
    return tn_kit_atomic_finish(file, why);
}

static void remember(entry** list, const char* path, ino_t inode) {
    entry* added = allocate(1, sizeof *added);
    *added = (entry){*list, format_text("%s", path), inode};
    *list = added;
}

static void forget(entry** list) {
    while (*list) {
        entry* first = *list;
        *list = first->next;
        free(first->path);
        free(first);
    }
}

tn_status file_retire(const char* path, tn_message* why) {
    TN_TRY(claims_check_unread(path, why));
    struct stat facts;
    if (stat(path, &facts) == 0) remember(&retired, path, facts.st_ino);
    return TN_OK;
}

tn_status directory_create(const char* path, tn_message* why) {
    char* partial = format_text("%s", path);
    tn_status status = TN_OK;
    char* end = partial;
    do {
        end = strchrnul(end + strspn(end, "/"), '/');
        const char separator = *end;
        *end = 0;
        if (mkdir(partial, 0777) == 0) {
            remember(&directories, partial, 0);
        } else if (errno != EEXIST) {
            status = tn_fail(why, TN_IO_ERROR, "cannot create the directory %s: %s.", partial,
                             strerror(errno));
        }
        *end = separator;
    } while (*end && status == TN_OK);
    free(partial);
    return status;
}

static tn_status remove_retired(tn_message* why) {
    size_t count = 0;
    const char* example = NULL;
    for (const entry* old = retired; old; old = old->next) {
        struct stat facts;
        if (stat(old->path, &facts) != 0 || facts.st_ino != old->inode) continue;
        if (unlink(old->path) != 0 && errno != ENOENT) {
            return tn_fail(why, TN_IO_ERROR, "cannot remove %s, which an earlier run left: %s.",
                           old->path, strerror(errno));
        }
        example = old->path;
        count++;
    }
    if (count == 1) notice("removed %s, which an earlier run left.", example);
    if (count > 1)
        notice("removed %s and %zu more, which an earlier run left.", example, count - 1);
    return TN_OK;
}

static tn_status put_in_place(tn_message* why) {
    for (new_file* each = created; each; each = each->next) {
        TN_TRY(tn_kit_atomic_finish(&each->file, why));
    }
    for (new_file* each = created; each; each = each->next) {
        TN_TRY(tn_kit_atomic_commit(&each->file, why));
    }
    forget(&directories);
    return remove_retired(why);
}

tn_status files_commit(tn_message* why) {
    // A signal waits, so that it cannot leave half of the set in place.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const tn_status status = put_in_place(why);
    files_discard();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void files_start_over(void) {
    while (created) {
        new_file* first = created;
        created = first->next;
        tn_kit_atomic_release(&first->file);
        free(first);
    }
    created_count = 0;
}

void files_discard(void) {
    files_start_over();
    for (const entry* each = directories; each; each = each->next) rmdir(each->path);
    forget(&directories);
    forget(&retired);
}
