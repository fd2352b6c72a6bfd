#include "files/claims.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <tenon/kit/atomic_file.h>
#include <tenon/kit/text.h>
#include <unistd.h>

#include "base/allocation.h"

typedef struct claim {
    struct claim* next;
    char* path;
    char* target;  ///< Of an output that is replaced; it identifies one that does not exist yet.
    bool exists;   ///< As a regular file. Devices and pipes have nothing to lose.
    dev_t device;
    ino_t inode;
} claim;

/// A process runs one command.
static claim* inputs;
static claim* outputs;

static claim identify(const char* path) {
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) return (claim){0};
    return (claim){.exists = true, .device = facts.st_dev, .inode = facts.st_ino};
}

static bool is_same_file(const claim* a, const claim* b) {
    return a->exists && b->exists && a->device == b->device && a->inode == b->inode;
}

static const claim* find_input(const claim* file) {
    const claim* input = inputs;
    while (input && !is_same_file(file, input)) input = input->next;
    return input;
}

static void add(claim** list, const char* path, claim file) {
    claim* added = allocate(1, sizeof *added);
    *added = file;
    added->next = *list;
    added->path = format_text("%s", path);
    *list = added;
}

static tn_status would_lose(const char* input, const char* output, tn_message* why) {
    const bool is_alias = strcmp(input, output) != 0;
    return tn_fail(why, TN_INVALID,
                   "cannot overwrite %s: this command reads it%s%s. Write the output elsewhere.",
                   output, is_alias ? " as " : "", is_alias ? input : "");
}

tn_status claim_input(const char* path, tn_message* why) {
    const claim file = identify(path);
    for (const claim* output = outputs; output; output = output->next) {
        if (is_same_file(&file, output)) return would_lose(path, output->path, why);
    }
    if (file.exists && !find_input(&file)) add(&inputs, path, file);
    return TN_OK;
}

tn_status claims_check_unread(const char* path, tn_message* why) {
    const claim file = identify(path);
    const claim* input = find_input(&file);
    return input ? would_lose(input->path, path, why) : TN_OK;
}

/// Hard links do not clash, since each is replaced on its own.
static tn_status check_unwritten(const char* path, const claim* file, tn_message* why) {
    for (const claim* other = outputs; other; other = other->next) {
        const bool are_replaced = file->target && other->target;
        if (are_replaced ? strcmp(file->target, other->target) != 0 : !is_same_file(file, other))
            continue;
        return tn_fail(why, TN_INVALID,
                       "two outputs would go to one file, %s and %s. Give each its own.",
                       other->path, path);
    }
    const claim printed = identify("/dev/stdout");
    if (!file->target || !is_same_file(file, &printed)) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "cannot overwrite %s: standard output goes there. Give each its own file.",
                   path);
}

/// Whether the first `size` bytes, of which the last character may be cut, are UTF-8 text.
static bool looks_like_text(const char* start, size_t size) {
    for (const char* at = start; at < start + size;) {
        uint32_t code = 0;
        at += tn_kit_decode_character(at, &code);
        if (code == TN_KIT_NOT_UTF8 || (code < ' ' && (code < '\t' || code > '\r'))) return false;
    }
    return true;
}

static tn_status check_contents(const char* path, const file_kind* kind, tn_message* why) {
    enum { EXAMINED = 4096, LONGEST_CHARACTER = 4 };
    char start[EXAMINED + LONGEST_CHARACTER] = "";
    FILE* stream = fopen(path, "rbe");
    if (!stream) return TN_OK;
    const size_t size = fread(start, 1, sizeof start - 1, stream);
    fclose(stream);
    if (kind->magic && strncmp(start, kind->magic, strlen(kind->magic)) == 0) return TN_OK;
    if (looks_like_text(start, size < EXAMINED ? size : EXAMINED)) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "cannot overwrite %s with %s: it holds other data, such as a model or a tensor. "
                   "Write the output elsewhere, or remove that file first.",
                   path, kind->name);
}

static tn_status check_writable(const char* path, tn_message* why) {
    tn_kit_atomic_file trial;
    const tn_status status = tn_kit_atomic_open(path, &trial, why);
    tn_kit_atomic_release(&trial);
    return status;
}

tn_status claim_output(const char* path, const file_kind* kind, tn_message* why) {
    if (!path) return TN_OK;
    TN_TRY(claims_check_unread(path, why));
    claim file = identify(path);
    TN_TRY(tn_kit_atomic_resolve(path, &file.target, why));
    tn_status status = check_unwritten(path, &file, why);
    if (status == TN_OK && file.target) status = check_contents(path, kind, why);
    if (status == TN_OK && file.target) status = check_writable(path, why);
    if (status == TN_OK) {
        add(&outputs, path, file);
    } else {
        free(file.target);
    }
    return status;
}

static void release_list(claim** list) {
    while (*list) {
        claim* first = *list;
        *list = first->next;
        free(first->path);
        free(first->target);
        free(first);
    }
}

void claims_release(void) {
    release_list(&inputs);
    release_list(&outputs);
}
