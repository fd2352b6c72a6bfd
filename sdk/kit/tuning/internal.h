/// What the files that implement <tenon/kit/tuning.h> share.
#ifndef TENON_KIT_TUNING_INTERNAL_H
#define TENON_KIT_TUNING_INTERNAL_H

#include <stdlib.h>
#include <tenon/kit/tuning.h>

#define SIGNATURE "tenon-tuning"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS " \t"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/// Zeroed memory, or NULL.
static inline void* table_allocate(const tn_kit_tuning* table, size_t bytes) {
    return table->host ? table->host->allocate(table->host, bytes) : calloc(bytes, 1);
}

static inline void table_free(const tn_kit_tuning* table, void* memory) {
    if (table->host) {
        table->host->release(table->host, memory);
    } else {
        free(memory);
    }
}

static inline tn_status no_memory(tn_message* why) {
    tn_fail(why, TN_NO_MEMORY, "out of memory");
    return TN_NO_MEMORY;
}

static inline bool starts_with(const char* text, const char* prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool is_control(char character) {
    return (unsigned char)character < ' ' || character == 0x7F;
}

/// Reads the decimal number at `*text` and moves past it. False unless it is from `min` to `max`.
bool tn_kit_tuning_scan_number(const char** text, int32_t min, int32_t max, int32_t* out_number);

/// Fails with `TN_INVALID` for a row that a file could not hold.
tn_status tn_kit_tuning_check(const tn_kit_tuning_row* row, tn_message* why);

/// A row that was read from a line, and the memory for what is not in that line.
typedef struct parsed_row {
    tn_kit_tuning_row row;
    tn_kit_parameter parameters[TN_KIT_TUNING_MAX_PARAMETERS];
    char numbers[2][40];
} parsed_row;

/// Each reads a line, which it overwrites. `out_comment` gets the comment at its end, or NULL.
tn_status tn_kit_tuning_parse_own(char* line, parsed_row* out_parsed, const char** out_comment,
                                  tn_message* why);
tn_status tn_kit_tuning_parse_cltuner(char* line, bool has_wbsm, parsed_row* out_parsed,
                                      tn_message* why);

tn_status tn_kit_tuning_write_own(const tn_kit_tuning* table, tn_writer* writer, tn_message* why);
tn_status tn_kit_tuning_write_cltuner(const tn_kit_tuning* table, tn_writer* writer,
                                      size_t* out_rows, tn_message* why);

static inline tn_status put_text(tn_writer* writer, const char* text, tn_message* why) {
    return writer->write(writer, text, strlen(text), why);
}

#endif
