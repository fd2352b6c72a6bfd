#include "reproducer.h"

#include <common/fnv.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAGIC "TNCASE\r\n"  // Its line ending shows a transfer that took the file for text.
enum { ALIGNMENT = 8 };

typedef struct header {
    char magic[8];
    uint32_t version;
    uint32_t allow;
    uint32_t threads;
    uint32_t option_count;
    uint32_t input_count;
    uint32_t zero;
} header;

static size_t padding_after(size_t size) {
    return (ALIGNMENT - size % ALIGNMENT) % ALIGNMENT;
}

typedef struct encoder {
    FILE* stream;
    uint64_t checksum;
} encoder;

static void put(encoder* e, const void* data, size_t size) {
    if (size) fwrite(data, 1, size, e->stream);
    e->checksum = fnv64_add(e->checksum, data, size);
}

static void put_blob(encoder* e, byte_span blob) {
    static const uint8_t zeros[ALIGNMENT];
    const uint64_t size = blob.size;
    put(e, &size, sizeof size);
    put(e, blob.data, blob.size);
    put(e, zeros, padding_after(blob.size));
}

static void put_text(encoder* e, const char* text) {
    put_blob(e, (byte_span){text, strlen(text) + 1});
}

void reproducer_write(const reproducer* self, FILE* stream) {
    encoder e = {stream, FNV64_START};
    const header start = {MAGIC,         REPRODUCER_VERSION, self->allow,
                          self->threads, self->option_count, self->input_count};
    put(&e, &start, sizeof start);
    put_text(&e, self->backend);
    for (uint32_t i = 0; i < self->option_count; i++) put_text(&e, self->options[i]);
    put_blob(&e, self->tuning);
    put_blob(&e, self->graph);
    for (uint32_t i = 0; i < self->input_count; i++) put_blob(&e, self->inputs[i]);
    fwrite(&e.checksum, sizeof e.checksum, 1, stream);
}

/// What is left of the file is a multiple of the alignment. Its first fault is sticky.
typedef struct decoder {
    const uint8_t* next;
    size_t left;
    bool damaged;
} decoder;

static byte_span get_blob(decoder* d) {
    uint64_t size = 0;
    d->damaged |= d->left < sizeof size;
    if (!d->damaged) memcpy(&size, d->next, sizeof size);
    d->damaged |= size > d->left - sizeof size;
    if (d->damaged) return (byte_span){0};
    const byte_span blob = {d->next + sizeof size, size};
    const size_t span = sizeof size + size + padding_after(size);
    d->next += span;
    d->left -= span;
    return blob;
}

static const char* get_text(decoder* d) {
    const byte_span blob = get_blob(d);
    const char* text = blob.data;
    d->damaged |= blob.size == 0 || text[blob.size - 1] != '\0';
    return d->damaged ? "" : text;
}

/// A path in its place would let the file choose a library to load.
static bool is_backend_id(const char* text) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    return *text && !text[strspn(text, allowed)];
}

static tn_status decode(const header* start, decoder d, reproducer* out) {
    if ((uint64_t)start->option_count + start->input_count > d.left / ALIGNMENT) return TN_INVALID;
    *out = (reproducer){.backend = get_text(&d),
                        .allow = start->allow,
                        .threads = start->threads,
                        .option_count = start->option_count,
                        .input_count = start->input_count,
                        .options = calloc(start->option_count + 1UL, sizeof *out->options),
                        .inputs = calloc(start->input_count + 1UL, sizeof *out->inputs)};
    if (!out->options || !out->inputs) return TN_NO_MEMORY;
    for (uint32_t i = 0; i < out->option_count; i++) out->options[i] = get_text(&d);
    out->tuning = get_blob(&d);
    out->graph = get_blob(&d);
    for (uint32_t i = 0; i < out->input_count; i++) out->inputs[i] = get_blob(&d);
    return d.damaged || d.left || !is_backend_id(out->backend) ? TN_INVALID : TN_OK;
}

static bool is_intact(const uint8_t* bytes, size_t size) {
    uint64_t checksum = 0;
    if (size < sizeof(header) + sizeof checksum || size % ALIGNMENT) return false;
    memcpy(&checksum, bytes + size - sizeof checksum, sizeof checksum);
    return checksum == fnv64(bytes, size - sizeof checksum);
}

static tn_status parse(const char* path, reproducer_file* file, size_t size, tn_message* why) {
    header start = {0};
    memcpy(&start, file->bytes, size < sizeof start ? size : sizeof start);
    if (memcmp(start.magic, MAGIC, strlen("TNCASE")) != 0)
        return tn_fail(why, TN_INVALID, "%s is no reproducer. `tenon diff` writes them.", path);
    if (memcmp(start.magic, MAGIC, sizeof start.magic) == 0 && start.version > REPRODUCER_VERSION) {
        return tn_decline(why,
                          "%s has reproducer format %u; this program reads up to %d. Update Tenon.",
                          path, start.version, REPRODUCER_VERSION);
    }
    tn_status status = TN_INVALID;
    if (is_intact(file->bytes, size)) {
        const decoder d = {file->bytes + sizeof start, size - sizeof start - sizeof(uint64_t)};
        status = decode(&start, d, &file->contents);
    }
    if (status == TN_NO_MEMORY) return tn_fail(why, status, "out of memory for %s.", path);
    if (status == TN_OK) return TN_OK;
    return tn_fail(why, status,
                   "%s is truncated or damaged. Copy it again, or make it anew with `tenon diff`.",
                   path);
}

tn_status reproducer_take(FILE* stream, size_t size, const char* path, reproducer_file* out_file,
                          tn_message* why) {
    *out_file = (reproducer_file){.bytes = malloc(size + 1)};
    if (!out_file->bytes) return tn_fail(why, TN_NO_MEMORY, "out of memory for %s.", path);
    return parse(path, out_file, fread(out_file->bytes, 1, size, stream), why);
}

tn_status reproducer_read(const char* path, reproducer_file* out_file, tn_message* why) {
    *out_file = (reproducer_file){0};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return tn_fail(why, TN_IO_ERROR, "cannot read %s: %s.", path, strerror(errno));
    // Two processes read it, so a pipe will not do.
    if (!S_ISREG(facts.st_mode))
        return tn_fail(why, TN_IO_ERROR, "cannot read %s: it is no regular file.", path);
    TN_TRY(tn_check_file_size(path, (uint64_t)facts.st_size, why));
    FILE* stream = fopen(path, "rbe");
    if (!stream) return tn_fail(why, TN_IO_ERROR, "cannot read %s: %s.", path, strerror(errno));
    const tn_status status = reproducer_take(stream, (size_t)facts.st_size, path, out_file, why);
    fclose(stream);
    return status;
}

void reproducer_file_release(reproducer_file* file) {
    free(file->contents.options);
    free(file->contents.inputs);
    free(file->bytes);
}
