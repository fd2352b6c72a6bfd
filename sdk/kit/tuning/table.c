/// The rows in memory. Each is one block that holds its parameters and all its text.
#include <common/fnv.h>
#include <errno.h>

#include "internal.h"

enum { FIRST_CAPACITY = 16 };

/// With the terminator, so that no text can pass for two.
static uint64_t hash_text(uint64_t hash, const char* text) {
    return fnv64_add(hash, text, strlen(text) + 1);
}

/// The slot of the row with this plugin, device and key, or else the empty one where it would go.
static uint32_t* slot_of(const tn_kit_tuning* table, const tn_kit_tuning_row* wanted) {
    uint64_t hash = hash_text(FNV64_START, wanted->plugin);
    hash = hash_text(hash_text(hash, wanted->device), wanted->key);
    const size_t mask = 2 * table->capacity - 1;
    for (size_t at = (hash ^ hash >> 32) & mask;; at = (at + 1) & mask) {
        uint32_t* slot = &table->slots[at];
        if (!*slot) return slot;
        const tn_kit_tuning_row* row = table->rows[*slot - 1];
        if (strcmp(row->key, wanted->key) == 0 && strcmp(row->device, wanted->device) == 0 &&
            strcmp(row->plugin, wanted->plugin) == 0) {
            return slot;
        }
    }
}

const tn_kit_tuning_row* tn_kit_tuning_find(const tn_kit_tuning* table, const char* plugin,
                                            const char* device, const char* key) {
    if (!table->count) return NULL;
    const uint32_t number = *slot_of(table, &(tn_kit_tuning_row){plugin, device, key});
    return number ? table->rows[number - 1] : NULL;
}

static tn_status make_room(tn_kit_tuning* table, tn_message* why) {
    if (table->count < table->capacity) return TN_OK;
    if (table->capacity >= TN_KIT_TUNING_MAX_BYTES) return no_memory(why);
    const size_t capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    tn_kit_tuning_row** rows =
        table_allocate(table, capacity * (sizeof *rows + 2 * sizeof *table->slots));
    if (!rows) return no_memory(why);
    for (size_t i = 0; i < table->count; i++) rows[i] = table->rows[i];
    table_free(table, table->rows);
    table->rows = rows;
    table->slots = (uint32_t*)(rows + capacity);
    table->capacity = capacity;
    for (size_t i = 0; i < table->count; i++) *slot_of(table, rows[i]) = (uint32_t)i + 1;
    return TN_OK;
}

static const char* keep_text(char** next, const char* text) {
    const char* copy = *next;
    *next = stpcpy(*next, text) + 1;
    return copy;
}

static tn_kit_tuning_row* copy_row(const tn_kit_tuning* table, const tn_kit_tuning_row* row,
                                   const char* comment) {
    size_t bytes = sizeof *row + strlen(row->plugin) + strlen(row->device) + strlen(row->key) + 3;
    if (comment) bytes += strlen(comment) + 1;
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        const tn_kit_parameter* parameter = &row->parameters[i];
        bytes += sizeof *parameter + strlen(parameter->name) + strlen(parameter->value) + 2;
    }
    tn_kit_tuning_row* copy = table_allocate(table, bytes);
    if (!copy) return NULL;
    tn_kit_parameter* parameters = (tn_kit_parameter*)(copy + 1);
    char* next = (char*)(parameters + row->parameter_count);
    copy->plugin = keep_text(&next, row->plugin);
    copy->device = keep_text(&next, row->device);
    copy->key = keep_text(&next, row->key);
    copy->measured = row->measured;
    copy->parameter_count = row->parameter_count;
    copy->parameters = parameters;
    copy->comment = comment ? keep_text(&next, comment) : NULL;
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        parameters[i].name = keep_text(&next, row->parameters[i].name);
        parameters[i].value = keep_text(&next, row->parameters[i].value);
    }
    return copy;
}

static bool is_comment(const char* text) {
    while (*text == '#') {
        text += strcspn(text, "\r\n");
        if (*text++ != '\n') return false;
    }
    return !*text;
}

tn_status tn_kit_tuning_check(const tn_kit_tuning_row* row, tn_message* why) {
    if (!*row->plugin || !*row->key) {
        return tn_fail(why, TN_INVALID, "the row's %s is empty", *row->key ? "plugin" : "key");
    }
    if (row->comment && !is_comment(row->comment)) {
        return tn_fail(why, TN_INVALID, "each line of a comment starts with # and ends with \\n");
    }
    if (row->parameter_count > TN_KIT_TUNING_MAX_PARAMETERS) {
        return tn_fail(why, TN_INVALID, "a row has %d parameters at most",
                       TN_KIT_TUNING_MAX_PARAMETERS);
    }
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        const char* name = row->parameters[i].name;
        if (!*name || name[strspn(name, NAME_CHARACTERS)]) {
            return tn_fail(why, TN_INVALID,
                           "\"%.80s\" is no parameter's name; use letters, digits, _, - and .",
                           name);
        }
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(row->parameters[earlier].name, name) != 0) continue;
            return tn_fail(why, TN_INVALID, "the parameter %.80s is given twice", name);
        }
    }
    return TN_OK;
}

tn_status tn_kit_tuning_put(tn_kit_tuning* table, const tn_kit_tuning_row* row, tn_message* why) {
    TN_TRY(tn_kit_tuning_check(row, why));
    TN_TRY(make_room(table, why));
    uint32_t* slot = slot_of(table, row);
    tn_kit_tuning_row* old = *slot ? table->rows[*slot - 1] : NULL;
    tn_kit_tuning_row* copy =
        copy_row(table, row, old && !row->comment ? old->comment : row->comment);
    if (!copy) return no_memory(why);
    if (!old) *slot = (uint32_t)++table->count;
    table->rows[*slot - 1] = copy;
    table_free(table, old);
    return TN_OK;
}

void tn_kit_tuning_release(tn_kit_tuning* table) {
    for (size_t i = 0; i < table->count; i++) table_free(table, table->rows[i]);
    table_free(table, table->rows);
    table_free(table, table->comment);
    *table = (tn_kit_tuning){table->host};
}

const char* tn_kit_tuning_value(const tn_kit_tuning_row* row, const char* name) {
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        if (strcmp(row->parameters[i].name, name) == 0) return row->parameters[i].value;
    }
    return NULL;
}

bool tn_kit_tuning_scan_number(const char** text, int32_t min, int32_t max, int32_t* out_number) {
    char* end = NULL;
    errno = 0;
    const long long number = strtoll(*text, &end, 10);
    if (errno || end == *text || number < min || number > max) return false;
    *text = end;
    *out_number = (int32_t)number;
    return true;
}

bool tn_kit_tuning_numbers(const tn_kit_tuning_row* row, const char* name, int32_t min, int32_t max,
                           size_t count, int32_t* out_numbers) {
    const char* text = tn_kit_tuning_value(row, name);
    if (!text) return false;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && *text++ != ',') return false;
        if (!tn_kit_tuning_scan_number(&text, min, max, &out_numbers[i])) return false;
    }
    return !*text;
}

tn_status tn_kit_tuning_write(const tn_kit_tuning* table, tn_kit_tuning_format format,
                              tn_writer* writer, size_t* out_rows, tn_message* why) {
    size_t rows = table->count;
    TN_TRY(format == TN_KIT_TUNING_CLTUNER ? tn_kit_tuning_write_cltuner(table, writer, &rows, why)
                                           : tn_kit_tuning_write_own(table, writer, why));
    if (out_rows) *out_rows = rows;
    return TN_OK;
}
