#include "bundle.h"

#include <errno.h>
#include <stdlib.h>

#define MAGIC "TNMODEL"

/// Stands before each reproducer.
typedef struct entry {
    char magic[sizeof MAGIC];
    char name[sizeof((test_case*)0)->name];
    uint64_t type;
    uint64_t size;
} entry;

void bundle_add(FILE* stream, const char* name, case_type type, const reproducer* source) {
    entry head = {MAGIC, .type = type};
    snprintf(head.name, sizeof head.name, "%s", name);
    const off_t start = ftello(stream);
    fwrite(&head, sizeof head, 1, stream);
    reproducer_write(source, stream);
    head.size = (uint64_t)(ftello(stream) - start) - sizeof head;
    fseeko(stream, start, SEEK_SET);
    fwrite(&head, sizeof head, 1, stream);
    fseeko(stream, 0, SEEK_END);
}

/// Reads the next entry, and moves past its reproducer.
static bool next_entry(FILE* stream, entry* out_entry) {
    return stream && fread(out_entry, sizeof *out_entry, 1, stream) == 1 &&
           memcmp(out_entry->magic, MAGIC, sizeof MAGIC) == 0 && out_entry->type <= TYPE_COUNT &&
           !out_entry->name[sizeof out_entry->name - 1] && out_entry->size <= INT64_MAX &&
           fseeko(stream, (off_t)out_entry->size, SEEK_CUR) == 0;
}

bool is_bundle(const char* path) {
    FILE* stream = fopen(path, "rbe");
    const bool found = next_entry(stream, &(entry){0});
    if (stream) fclose(stream);
    return found;
}

static int compare_cases(const void* left, const void* right) {
    const test_case* a = left;
    const test_case* b = right;
    const int by_model = !strcmp(a->layer, "model") - !strcmp(b->layer, "model");
    const int by_layer = by_model ? by_model : strcmp(a->layer, b->layer);
    return by_layer ? by_layer : (a->number > b->number) - (a->number < b->number);
}

tn_status bundle_list(const char* path, catalogue* out_catalogue, tn_message* why) {
    FILE* stream = fopen(path, "rbe");
    if (!stream) return tn_fail(why, TN_IO_ERROR, "cannot read %s: %s.", path, strerror(errno));
    entry head;
    uint32_t count = 0;
    while (next_entry(stream, &head)) count++;
    // A row of zeros ends the list, and the names of the layers follow it.
    test_case* cases = calloc(count + 1UL, sizeof *cases + sizeof head.name);
    bool is_whole = cases && fseeko(stream, 0, SEEK_SET) == 0;
    for (uint32_t i = 0; i < count && is_whole && (is_whole = next_entry(stream, &head)); i++) {
        char* layer = (char*)(cases + count + 1) + i * sizeof head.name;
        memcpy(layer, head.name, strcspn(head.name, "/"));
        cases[i] = (test_case){.layer = layer, .type = (case_type)head.type, .number = i};
        memcpy(cases[i].name, head.name, sizeof head.name);
    }
    fclose(stream);
    *out_catalogue = (catalogue){.count = count, .cases = cases};
    if (!is_whole) return tn_fail(why, TN_IO_ERROR, "cannot list the cases in %s.", path);
    qsort(cases, count, sizeof *cases, compare_cases);
    return TN_OK;
}

tn_status bundle_read(const char* path, const test_case* test, reproducer_file* out_file,
                      tn_message* why) {
    *out_file = (reproducer_file){0};
    FILE* stream = fopen(path, "rbe");
    entry head = {0};
    bool found = true;
    for (uint32_t i = 0; i <= test->number && found; i++) found = next_entry(stream, &head);
    const tn_status status = found && fseeko(stream, -(off_t)head.size, SEEK_CUR) == 0
                                 ? reproducer_take(stream, head.size, path, out_file, why)
                                 : tn_fail(why, TN_IO_ERROR, "%s lacks %s.", path, test->name);
    if (stream) fclose(stream);
    return status;
}
