#include "tune/findings.h"

#include <stdlib.h>

#include "base/allocation.h"

static tn_status write_nothing(void* user, tn_writer* writer, tn_message* why) {
    (void)user;
    (void)writer;
    return tn_fail(why, TN_CANCELLED, "the file stays as it is");
}

tn_status findings_open(findings* self, const char* path, tn_message* why) {
    self->path = path;
    const tn_status trial = tn_kit_tuning_replace(path, write_nothing, NULL, why);
    if (trial != TN_CANCELLED) return trial;
    const tn_status status = tn_kit_tuning_read(&self->before, path, why);
    self->file_exists = status == TN_OK;
    return status == TN_NOT_FOUND ? TN_OK : status;
}

/// Writes the file as it is now, which may not be as it was at the start, with the rows found.
static tn_status write_joined(void* user, tn_writer* writer, tn_message* why) {
    const findings* self = user;
    tn_kit_tuning table = {0};
    tn_status status = tn_kit_tuning_read(&table, self->path, why);
    if (status == TN_NOT_FOUND) status = TN_OK;
    for (size_t i = 0; i < self->found.count && status == TN_OK; i++) {
        status = tn_kit_tuning_put(&table, self->found.rows[i], why);
    }
    if (status == TN_OK) {
        status = tn_kit_tuning_write(&table, TN_KIT_TUNING_TENON, writer, NULL, why);
    }
    tn_kit_tuning_release(&table);
    return status;
}

static tn_status store(findings* self, tn_message* why) {
    TN_TRY(tn_kit_tuning_replace(self->path, write_joined, self, why));
    self->file_exists = true;
    return TN_OK;
}

static bool holds(const tn_kit_tuning* table, const tn_kit_tuning_row* row) {
    const tn_kit_tuning_row* held = tn_kit_tuning_find(table, row->plugin, row->device, row->key);
    if (!held || held->measured != row->measured || held->parameter_count != row->parameter_count) {
        return false;
    }
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        const char* value = tn_kit_tuning_value(held, row->parameters[i].name);
        if (!value || strcmp(value, row->parameters[i].value) != 0) return false;
    }
    return true;
}

static tn_status take_rows(findings* self, const tn_kit_tuning* saved, tn_message* why) {
    bool any_new = false;
    for (size_t i = 0; i < saved->count; i++) {
        const tn_kit_tuning_row* row = saved->rows[i];
        if (holds(&self->before, row) || holds(&self->found, row)) continue;
        TN_TRY(tn_kit_tuning_put(&self->found, row, why));
        any_new = true;
    }
    return any_new ? store(self, why) : TN_OK;
}

tn_status findings_take(findings* self, const char* backend, const void* data, size_t size,
                        tn_message* why) {
    char* name = format_text("what backend %s saved", backend);
    tn_kit_tuning saved = {0};
    tn_status status = tn_kit_tuning_parse(&saved, name, data, size, why);
    if (status == TN_OK) status = take_rows(self, &saved, why);
    tn_kit_tuning_release(&saved);
    free(name);
    return status;
}

tn_status findings_finish(findings* self, tn_message* why) {
    return self->file_exists ? TN_OK : store(self, why);
}

void findings_release(findings* self) {
    tn_kit_tuning_release(&self->before);
    tn_kit_tuning_release(&self->found);
}
