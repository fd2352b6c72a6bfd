#include "data_path.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };  // As Linux has it.

static bool join(const char* folder, const char* name, char out_path[PATH_MAX]) {
    errno = ENAMETOOLONG;
    return snprintf(out_path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/// The real path of the folder that `path` names its file in.
static bool folder_of(const char* path, char out_folder[PATH_MAX]) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return realpath(dirname(copy), out_folder) != NULL;
}

/// Both paths are real. A folder is within itself.
static bool is_within(const char* path, const char* folder) {
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/// Replaces `path` by what it links to, and `folder` by that file's. False if it is no link.
static bool follow(char path[PATH_MAX], char folder[PATH_MAX]) {
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0) return false;
    target[length] = '\0';
    return join(target[0] == '/' ? "" : folder, target, path) && folder_of(path, folder);
}

/// A Hugging Face cache has each repository's files in its `blobs`. Those may be links in turn,
/// into a store that all the repositories share and that is marked by a file.
static bool is_in_store(const char* path, const char* blobs) {
    char marker[PATH_MAX];
    char store[PATH_MAX];
    if (folder_of(path, store) && strcmp(store, blobs) == 0) return true;
    return join(blobs, "../../blobs/.huggingface-shared-blobs", marker) &&
           access(marker, F_OK) == 0 && folder_of(marker, store) && is_within(path, store);
}

static tn_status cannot_read(const char* location, tn_message* why) {
    char buffer[128];
    return tn_fail(why, errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR,
                   "cannot read the external data \"%s\" beside the model: %s", location,
                   strerror_r(errno, buffer, sizeof buffer));
}

static tn_status leaves(const char* location, const char* folder, tn_message* why) {
    return tn_fail(why, TN_INVALID,
                   "the external data \"%s\" is not below the model's folder, %s. Copy it there, "
                   "and name it by a relative path",
                   location, folder);
}

tn_status onnx_resolve_data_path(const char* model_path, const char* location,
                                 char out_path[PATH_MAX], tn_message* why) {
    char model[PATH_MAX];
    char folder[PATH_MAX];
    char named[PATH_MAX];
    snprintf(model, sizeof model, "%s", model_path);
    if (!folder_of(model, folder)) return cannot_read(location, why);
    if (location[0] == '/') return leaves(location, folder, why);
    // The user may have linked to the model alone. Then its data is beside what the link leads to.
    for (int links = 0; !join(folder, location, named) || !realpath(named, out_path); links++) {
        const tn_status status = cannot_read(location, why);
        if (status != TN_NOT_FOUND || links == MOST_LINKS || !follow(model, folder)) return status;
    }
    if (is_within(out_path, folder)) return TN_OK;
    const tn_status refusal = leaves(location, folder, why);
    char named_folder[PATH_MAX];
    if (!folder_of(named, named_folder) || !is_within(named_folder, folder)) return refusal;
    for (int links = 0; links < MOST_LINKS && follow(model, folder); links++) {
        if (is_in_store(out_path, folder)) return TN_OK;
    }
    return refusal;
}
