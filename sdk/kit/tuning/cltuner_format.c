/// Rows in the format of Arm Compute Library's CLTuner: KEY;X;Y;Z, and ;WBSM if the header says so.
#include "internal.h"

enum { LWS_FIELDS = 3 };

/// Cuts the next field out of the line, without blanks or a spreadsheet's quotes around it.
static const char* take_field(char** line) {
    char* field = strsep(line, ";");
    field += strspn(field, BLANKS);
    size_t length = strlen(field);
    while (length && strchr(BLANKS, field[length - 1])) length--;
    if (length >= 2 && field[0] == '"' && field[length - 1] == '"') {
        field++;
        length -= 2;
    }
    field[length] = 0;
    return field;
}

static tn_status take_number(char** line, int32_t min, int32_t* out_number, tn_message* why) {
    const char* field = take_field(line);
    const char* end = field;
    if (tn_kit_tuning_scan_number(&end, min, INT32_MAX, out_number) && !*end) return TN_OK;
    return tn_fail(why, TN_INVALID, "\"%.80s\" is no whole number from %d to %d", field, min,
                   INT32_MAX);
}

static tn_status check_fields(const char* line, bool has_wbsm, tn_message* why) {
    size_t numbers = 0;
    for (; *line; line++) numbers += *line == ';';
    if (numbers == (size_t)LWS_FIELDS + has_wbsm) return TN_OK;
    tn_fail(why, TN_INVALID, "the row has %zu field%s; CLTuner's are KEY;X;Y;Z%s", numbers + 1,
            numbers ? "s" : "", has_wbsm ? ";WBSM under the line \"lws wbsm\"" : "");
    if (numbers == LWS_FIELDS + 1) tn_message_append(why, ". A fifth needs \"lws wbsm\" above");
    if (numbers == 0) tn_message_append(why, ". Tenon's rows need \"" SIGNATURE " 1\" above");
    return TN_INVALID;
}

tn_status tn_kit_tuning_parse_cltuner(char* line, bool has_wbsm, parsed_row* out_parsed,
                                      tn_message* why) {
    TN_TRY(check_fields(line, has_wbsm, why));
    const char* key = take_field(&line);
    int32_t lws[LWS_FIELDS];
    int32_t wbsm = 0;
    for (size_t i = 0; i < LWS_FIELDS; i++) TN_TRY(take_number(&line, 0, &lws[i], why));
    if (has_wbsm) TN_TRY(take_number(&line, INT32_MIN, &wbsm, why));
    const size_t room = sizeof out_parsed->numbers[0];
    snprintf(out_parsed->numbers[0], room, "%d,%d,%d", lws[0], lws[1], lws[2]);
    snprintf(out_parsed->numbers[1], room, "%d", wbsm);
    out_parsed->parameters[0] = (tn_kit_parameter){"lws", out_parsed->numbers[0]};
    out_parsed->parameters[1] = (tn_kit_parameter){"wbsm", out_parsed->numbers[1]};
    out_parsed->row = (tn_kit_tuning_row){
        .plugin = TN_KIT_TUNING_FOREIGN,
        .device = "",
        .key = key,
        .measured = true,
        .parameter_count = has_wbsm ? 2 : 1,
        .parameters = out_parsed->parameters,
    };
    return TN_OK;
}

/// The format has no quoting, so a key must read back as it stands.
static bool can_spell(const char* key) {
    for (const char* c = key; *c; c++) {
        if (is_control(*c) || *c == ';') return false;
    }
    return !strchr(" #\"", key[0]) && key[strlen(key) - 1] != ' ' && !starts_with(key, SIGNATURE) &&
           !starts_with(key, BYTE_ORDER_MARK);
}

/// Gathers the rows that the format can hold, under their keys alone.
static tn_status select_rows(const tn_kit_tuning* table, tn_kit_tuning* selected, tn_message* why) {
    for (size_t i = 0; i < table->count; i++) {
        tn_kit_tuning_row row = *table->rows[i];
        row.plugin = TN_KIT_TUNING_FOREIGN;
        row.device = "";
        int32_t lws[LWS_FIELDS];
        if (can_spell(row.key) &&
            tn_kit_tuning_numbers(&row, "lws", 0, INT32_MAX, LWS_FIELDS, lws) &&
            !tn_kit_tuning_find(selected, row.plugin, row.device, row.key)) {
            TN_TRY(tn_kit_tuning_put(selected, &row, why));
        }
    }
    return TN_OK;
}

static tn_status put_row(tn_writer* writer, const tn_kit_tuning_row* row, bool has_wbsm,
                         tn_message* why) {
    int32_t lws[LWS_FIELDS] = {0};
    int32_t wbsm = 0;
    tn_kit_tuning_numbers(row, "lws", 0, INT32_MAX, LWS_FIELDS, lws);
    if (!tn_kit_tuning_numbers(row, "wbsm", INT32_MIN, INT32_MAX, 1, &wbsm)) wbsm = 0;
    char numbers[64];
    snprintf(numbers, sizeof numbers, has_wbsm ? ";%d;%d;%d;%d\n" : ";%d;%d;%d\n", lws[0], lws[1],
             lws[2], wbsm);
    TN_TRY(put_text(writer, row->key, why));
    return put_text(writer, numbers, why);
}

/// Without a header, old and new versions of CLTuner both read the file.
static tn_status put_rows(tn_writer* writer, const tn_kit_tuning* selected, tn_message* why) {
    bool has_wbsm = false;
    for (size_t i = 0; i < selected->count; i++) {
        has_wbsm |= tn_kit_tuning_value(selected->rows[i], "wbsm") != NULL;
    }
    if (has_wbsm) TN_TRY(put_text(writer, "lws wbsm\n", why));
    for (size_t i = 0; i < selected->count; i++) {
        TN_TRY(put_row(writer, selected->rows[i], has_wbsm, why));
    }
    return TN_OK;
}

tn_status tn_kit_tuning_write_cltuner(const tn_kit_tuning* table, tn_writer* writer,
                                      size_t* out_rows, tn_message* why) {
    tn_kit_tuning selected = {table->host};
    tn_status status = select_rows(table, &selected, why);
    if (status == TN_OK) status = put_rows(writer, &selected, why);
    *out_rows = selected.count;
    tn_kit_tuning_release(&selected);
    return status;
}
