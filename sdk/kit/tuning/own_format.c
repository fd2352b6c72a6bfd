/// Rows in Tenon's format: PLUGIN DEVICE KEY measured|unmeasured NAME=VALUE...
#include <ctype.h>

#include "internal.h"

#define ROW_FORM "PLUGIN DEVICE KEY measured|unmeasured [NAME=VALUE ...]"

/// Reads what follows a backslash at `*next`, and moves past it. 0 if it is no escape.
static char unescape(char** next) {
    const char* text = *next;
    if (text[0] == '"' || text[0] == '\\') return *(*next)++;
    if (text[0] != 'x' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2])) {
        return 0;
    }
    *next += 3;
    return (char)strtol((const char[]){text[1], text[2], 0}, NULL, 16);
}

/// Unquotes the text at `*cursor` in place, and moves past its closing quote.
static tn_status take_quoted(char** cursor, tn_message* why) {
    char* end = *cursor;
    char* next = *cursor + 1;
    while (*next != '"') {
        if (!*next) return tn_fail(why, TN_INVALID, "a quote is not closed");
        char character = *next++;
        if (character == '\\') character = unescape(&next);
        if (!character) {
            return tn_fail(why, TN_INVALID, "a backslash starts \\\\, \\\" or \\x01 to \\xFF only");
        }
        *end++ = character;
    }
    *end = 0;
    *cursor = next + 1;
    return TN_OK;
}

/// Cuts the word at `*cursor` out of the line, and moves to the next.
static tn_status take_word(char** cursor, const char** out_word, tn_message* why) {
    *out_word = *cursor;
    if (**cursor == '"') {
        TN_TRY(take_quoted(cursor, why));
    } else {
        *cursor += strcspn(*cursor, BLANKS "\"");
    }
    const size_t blanks = strspn(*cursor, BLANKS);
    if (**cursor && !blanks) return tn_fail(why, TN_INVALID, "quotes go around a whole word");
    **cursor = 0;
    *cursor += blanks;
    return TN_OK;
}

static bool at_end(const char* cursor) {
    return !*cursor || *cursor == '#';
}

static tn_status take_parameter(char** cursor, parsed_row* parsed, tn_message* why) {
    char* name = *cursor;
    const size_t length = strcspn(name, BLANKS "=");
    if (name[length] != '=') {
        name[length] = 0;
        return tn_fail(why, TN_INVALID, "\"%.80s\" is not of the form NAME=VALUE", name);
    }
    if (parsed->row.parameter_count == TN_COUNT(parsed->parameters)) {
        return tn_fail(why, TN_INVALID, "a row has %d parameters at most",
                       TN_KIT_TUNING_MAX_PARAMETERS);
    }
    name[length] = 0;
    *cursor += length + 1;
    tn_kit_parameter* parameter = &parsed->parameters[parsed->row.parameter_count++];
    parameter->name = name;
    return take_word(cursor, &parameter->value, why);
}

tn_status tn_kit_tuning_parse_own(char* line, parsed_row* out_parsed, const char** out_comment,
                                  tn_message* why) {
    tn_kit_tuning_row* row = &out_parsed->row;
    *row = (tn_kit_tuning_row){.parameters = out_parsed->parameters};
    const char* mark = "";
    const char** const words[] = {&row->plugin, &row->device, &row->key, &mark};
    for (size_t i = 0; i < TN_COUNT(words); i++) {
        if (at_end(line))
            return tn_fail(why, TN_INVALID, "the row is cut short. A row is " ROW_FORM);
        TN_TRY(take_word(&line, words[i], why));
    }
    row->measured = strcmp(mark, "measured") == 0;
    if (!row->measured && strcmp(mark, "unmeasured") != 0) {
        return tn_fail(why, TN_INVALID,
                       "the fourth word is \"%.80s\". A row is " ROW_FORM
                       ", with quotes around a word that has spaces",
                       mark);
    }
    while (!at_end(line)) TN_TRY(take_parameter(&line, out_parsed, why));
    *out_comment = *line ? line : NULL;
    return TN_OK;
}

static tn_status put_quoted(tn_writer* writer, const char* text, tn_message* why) {
    TN_TRY(put_text(writer, "\"", why));
    for (; *text; text++) {
        char spelling[8] = {*text};
        if (*text == '"' || *text == '\\') snprintf(spelling, sizeof spelling, "\\%c", *text);
        if (is_control(*text)) snprintf(spelling, sizeof spelling, "\\x%02X", (unsigned)*text);
        TN_TRY(put_text(writer, spelling, why));
    }
    return put_text(writer, "\"", why);
}

static tn_status put_word(tn_writer* writer, const char* before, const char* word,
                          tn_message* why) {
    TN_TRY(put_text(writer, before, why));
    const bool is_plain = *word && !word[strspn(word, NAME_CHARACTERS ",/:@+*")];
    // At the start of a line, it would be taken for the line that names a format.
    const bool is_reserved = starts_with(word, SIGNATURE);
    return is_plain && !is_reserved ? put_text(writer, word, why) : put_quoted(writer, word, why);
}

static tn_status put_row(tn_writer* writer, const tn_kit_tuning_row* row, tn_message* why) {
    TN_TRY(put_word(writer, row->comment ? row->comment : "", row->plugin, why));
    TN_TRY(put_word(writer, " ", row->device, why));
    TN_TRY(put_word(writer, " ", row->key, why));
    TN_TRY(put_text(writer, row->measured ? " measured" : " unmeasured", why));
    for (uint32_t i = 0; i < row->parameter_count; i++) {
        TN_TRY(put_text(writer, " ", why));
        TN_TRY(put_text(writer, row->parameters[i].name, why));
        TN_TRY(put_word(writer, "=", row->parameters[i].value, why));
    }
    return put_text(writer, "\n", why);
}

tn_status tn_kit_tuning_write_own(const tn_kit_tuning* table, tn_writer* writer, tn_message* why) {
    char header[32];
    snprintf(header, sizeof header, SIGNATURE " %d\n", TN_KIT_TUNING_VERSION);
    TN_TRY(put_text(writer, header, why));
    for (size_t i = 0; i < table->count; i++) TN_TRY(put_row(writer, table->rows[i], why));
    return table->comment ? put_text(writer, table->comment, why) : TN_OK;
}
