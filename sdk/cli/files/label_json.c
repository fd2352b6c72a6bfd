#include <stdlib.h>

#include "base/allocation.h"
#include "files/label_formats.h"

static json_t* first_member(const json_t* object, const char* const* keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        json_t* value = json_object_get(object, keys[i]);
        if (value && !json_is_null(value)) return value;
    }
    return NULL;
}

/// The labels within a model's configuration or a data set's description, or else `root` itself.
static json_t* find_labels(json_t* root) {
    static const char* const keys[] = {"id2label",    "label2id",    "labels",
                                       "label_names", "classes",     "names",
                                       "categories",  "class_names", "target_labels_space"};
    for (size_t i = 0; i < TN_COUNT(keys); i++) {
        json_t* value = json_object_get(root, keys[i]);
        if (json_is_array(value) || json_is_object(value)) return value;
    }
    return root;
}

/// A string, a whole number, the last of a pair like ["n01440764", "tench"], or an object's name.
static char* name_from(const json_t* value) {
    static const char* const keys[] = {"display_name", "name", "label"};
    if (json_is_array(value)) value = json_array_get(value, json_array_size(value) - 1);
    if (json_is_object(value)) value = first_member(value, keys, TN_COUNT(keys));
    if (json_is_integer(value)) return format_text("%lld", (long long)json_integer_value(value));
    return json_is_string(value) ? format_text("%s", json_string_value(value)) : NULL;
}

/// -1 for anything but a class's number, which may be in quotes.
static int64_t number_from_text(const char* text) {
    int64_t number = 0;
    const char* end = text ? label_number(text, &number) : NULL;
    return end && !*end ? number : -1;
}

static int64_t number_from(const json_t* value) {
    if (!json_is_integer(value)) return number_from_text(json_string_value(value));
    return json_integer_value(value) <= INT32_MAX ? json_integer_value(value) : -1;
}

/// Takes `name` over.
static bool add(label_list* list, int64_t number, char* name) {
    list->labels[list->count] = (label){number, name, NULL, list->count};
    list->count++;
    return number >= 0 && name;
}

static bool take_list(const json_t* array, label_list* list) {
    static const char* const keys[] = {"id", "index"};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t* item = json_array_get(array, i);
        const json_t* own = first_member(item, keys, TN_COUNT(keys));
        if (json_array_size(item) > 1) own = json_array_get(item, 0);
        const int64_t number = json_is_integer(own) ? number_from(own) : (int64_t)i;
        if (!add(list, number, name_from(item))) return false;
    }
    return true;
}

/// Names may be numbers too. Then the side that counts from 0 without gaps is the classes', and of
/// two that do, the one that is not in quotes.
static bool maps_names_to_numbers(json_t* object) {
    bool keys_are_numbers = true;
    bool values_are_indices = true;
    for (void* at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const json_t* value = json_object_iter_value(at);
        keys_are_numbers &= number_from_text(json_object_iter_key(at)) >= 0;
        values_are_indices &=
            json_is_integer(value) && (size_t)json_integer_value(value) < json_object_size(object);
    }
    return !keys_are_numbers || values_are_indices;
}

static bool take_map(json_t* object, label_list* list) {
    const bool by_name = maps_names_to_numbers(object);
    for (void* at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char* key = json_object_iter_key(at);
        const json_t* value = json_object_iter_value(at);
        const bool added = by_name ? add(list, number_from(value), format_text("%s", key))
                                   : add(list, number_from_text(key), name_from(value));
        if (!added) return false;
    }
    return true;
}

tn_status labels_from_json(json_t* root, label_list* list, tn_message* why) {
    json_t* labels = find_labels(root);
    list->labels = allocate(json_array_size(labels) + json_object_size(labels), sizeof(label));
    if (json_is_array(labels) ? take_list(labels, list) : take_map(labels, list)) return TN_OK;
    return tn_fail(why, TN_INVALID,
                   "%s holds no labels: its entry %zu is not a class. Give a JSON list of names, a "
                   "map between names and numbers, or a config.json with id2label.",
                   list->path, list->count);
}
