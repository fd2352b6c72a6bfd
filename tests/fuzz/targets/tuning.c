/// Tuning files: what is read must be written in both formats, and come back the same.
#include <stdlib.h>
#include <tenon/kit/tuning.h>

#include "target.h"

typedef struct text {
    tn_writer writer;
    FILE* stream;
    char* data;
    size_t size;
} text;

static tn_status append(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)why;
    FUZZ_REQUIRE(fwrite(data, 1, size, ((text*)writer)->stream) == size);
    return TN_OK;
}

static tn_kit_tuning rewritten(const tn_kit_tuning* table, tn_kit_tuning_format format) {
    text file = {{sizeof file.writer, append}};
    file.stream = open_memstream(&file.data, &file.size);
    FUZZ_REQUIRE(file.stream);
    tn_message why;
    size_t rows = 0;
    FUZZ_REQUIRE(tn_kit_tuning_write(table, format, &file.writer, &rows, &why) == TN_OK);
    fclose(file.stream);
    tn_kit_tuning again = {0};
    FUZZ_REQUIRE(tn_kit_tuning_parse(&again, "copy", file.data, file.size, &why) == TN_OK);
    FUZZ_REQUIRE(again.count == rows);
    free(file.data);
    return again;
}

static bool same_text(const char* a, const char* b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void require_row(const tn_kit_tuning* copy, size_t index, const tn_kit_tuning_row* row) {
    const tn_kit_tuning_row* found = tn_kit_tuning_find(copy, row->plugin, row->device, row->key);
    FUZZ_REQUIRE(found && found == copy->rows[index]);
    FUZZ_REQUIRE(found->measured == row->measured && same_text(found->comment, row->comment));
    FUZZ_REQUIRE(found->parameter_count == row->parameter_count);
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        const tn_kit_parameter* parameter = &row->parameters[i];
        FUZZ_REQUIRE(same_text(tn_kit_tuning_value(found, parameter->name), parameter->value));
    }
}

void fuzz_start(void) {
}

void fuzz_try(const uint8_t* data, size_t size) {
    tn_message why = {""};
    tn_kit_tuning table = {0};
    fuzz_succeeded(tn_kit_tuning_parse(&table, "input", data, size, &why), &why);

    // After a broken row, the table still holds those above it.
    tn_kit_tuning own = rewritten(&table, TN_KIT_TUNING_TENON);
    FUZZ_REQUIRE(own.count == table.count && same_text(own.comment, table.comment));
    for (size_t i = 0; i < table.count; i++) require_row(&own, i, table.rows[i]);
    tn_kit_tuning foreign = rewritten(&table, TN_KIT_TUNING_CLTUNER);
    tn_kit_tuning_release(&foreign);
    tn_kit_tuning_release(&own);
    tn_kit_tuning_release(&table);
}
