/// Plan files: Tenon's, edited or not, and Core ML's.
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "files/json_file.h"
#include "plan/document.h"

static bool is_text_list(const json_t* list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_is_string(json_array_get(list, i))) return false;
    }
    return json_is_array(list);
}

static bool is_count(const json_t* number) {
    return json_is_integer(number) && (uint64_t)json_integer_value(number) <= UINT32_MAX;
}

/// What the entry lacks; NULL if it is sound.
static const char* entry_fault(const json_t* entry) {
    const json_t* cost = json_object_get(entry, "cost");
    const json_t* source = json_object_get(entry, "source");
    const json_t* version = json_object_get(entry, "version");
    const json_t* occurrence = json_object_get(entry, "occurrence");
    const json_t* stage = json_object_get(entry, "stage");
    const json_t* supported = json_object_get(entry, "supported");
    if (!json_is_string(json_object_get(entry, "dispatch")))
        return "a backend's id as \"dispatch\"";
    if (supported && !is_text_list(supported)) return "a list of ids as \"supported\"";
    if (cost && !json_is_null(cost) && !json_is_number(cost)) return "a number or null as \"cost\"";
    if (source && !is_text_list(source)) return "a list of names as \"source\"";
    if (version && !json_is_integer(version)) return "a whole number as \"version\"";
    if (occurrence && !is_count(occurrence)) return "a whole number from 0 up as \"occurrence\"";
    if (stage && !is_count(stage)) return "a whole number from 0 up as \"stage\"";
    return NULL;
}

static tn_status check_entries(const char* path, json_t* document, tn_message* why) {
    if (!json_is_object(document)) {
        return tn_fail(why, TN_INVALID, "%s is no compute plan: that is one JSON object.", path);
    }
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        const json_int_t version = json_integer_value(json_object_get(entry, "version"));
        if (version > PLAN_FORMAT_VERSION) {
            return tn_decline(why,
                              "%s has plan format %lld; this program reads up to %d. Update Tenon.",
                              path, (long long)version, PLAN_FORMAT_VERSION);
        }
        const char* fault = entry_fault(entry);
        if (fault) return tn_fail(why, TN_INVALID, "%s: entry \"%s\" needs %s.", path, key, fault);
    }
    return TN_OK;
}

typedef struct keyed_entry {
    const char* key;
    size_t position;
} keyed_entry;

static int by_number(const void* left, const void* right) {
    const keyed_entry* a = left;
    const keyed_entry* b = right;
    const size_t first = plan_entry_number(a->key);
    const size_t second = plan_entry_number(b->key);
    if (first != second) return first < second ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/// JSON tools may reorder the members of an object.
static json_t* in_order(json_t* document) {
    keyed_entry* entries = allocate(json_object_size(document), sizeof *entries);
    size_t count = 0;
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        entries[count] = (keyed_entry){key, count};
        count++;
    }
    qsort(entries, count, sizeof *entries, by_number);
    json_t* ordered = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set(ordered, entries[i].key, json_object_get(document, entries[i].key));
    free(entries);
    return ordered;
}

tn_status plan_read(const char* path, json_t** out_document, tn_message* why) {
    file_contents file;
    TN_TRY(file_read_small(path, &file, why));
    json_t* document = NULL;
    tn_status status = json_file_parse(&file, &document, why);
    free(file.data);
    TN_TRY(status);
    status = check_entries(path, document, why);
    if (status == TN_OK) *out_document = in_order(document);
    json_decref(document);
    return status;
}

tn_status plan_pins_read(const char* path, plan_pins* out_pins, tn_message* why) {
    *out_pins = (plan_pins){0};
    TN_TRY(plan_read(path, &out_pins->document, why));
    out_pins->pins = allocate(json_object_size(out_pins->document), sizeof(tn_pin));
    out_pins->pointers = allocate(json_object_size(out_pins->document), sizeof(tn_pin*));
    const char* key;
    json_t* entry;
    json_object_foreach(out_pins->document, key, entry) {
        const char* name = json_string_value(json_array_get(json_object_get(entry, "source"), 0));
        if (!name) {
            return tn_fail(why, TN_INVALID,
                           "%s: entry \"%s\" has no \"source\", by which pins go. "
                           "Start from `tenon plan --json`.",
                           path, key);
        }
        tn_pin* pin = &out_pins->pins[out_pins->count];
        const json_int_t occurrence = json_integer_value(json_object_get(entry, "occurrence"));
        *pin = (tn_pin){sizeof *pin, (uint32_t)occurrence, name, member_text(entry, "dispatch"),
                        (uint32_t)json_integer_value(json_object_get(entry, "stage"))};
        out_pins->pointers[out_pins->count++] = pin;
    }
    return TN_OK;
}

void plan_pins_release(plan_pins* pins) {
    json_decref(pins->document);
    free(pins->pins);
    free(pins->pointers);
}
