/// Sorting the lines of a tuning file into titles, headers, comments and rows. A header sets the
/// format of the rows below it, so files may be joined end to end.
#include "internal.h"

typedef enum dialect { UNDECIDED, OWN, CLTUNER, CLTUNER_WBSM } dialect;

typedef struct parser {
    tn_kit_tuning* table;
    dialect dialect;
    bool has_title;
    char* comment;  ///< The comment lines that wait for a row.
    size_t comment_size;
} parser;

/// The length of `text` without any of `characters` at its end.
static size_t length_without(const char* text, const char* characters) {
    size_t length = strlen(text);
    while (length && strchr(characters, text[length - 1])) length--;
    return length;
}

/// Moves `*text` past `word` and the blanks after it, if it starts with that word.
static bool skip_word(const char** text, const char* word) {
    if (!starts_with(*text, word) || !strchr(BLANKS ";", (*text)[strlen(word)])) return false;
    *text += strlen(word);
    *text += strspn(*text, BLANKS);
    return true;
}

/// A spreadsheet pads short lines with semicolons.
static bool is_empty(const char* text) {
    return !text[strspn(text, BLANKS ";")];
}

static tn_status take_version(parser* p, const char* text, tn_message* why) {
    int32_t version = 0;
    const bool is_number = tn_kit_tuning_scan_number(&text, 1, INT32_MAX, &version);
    if (is_number && version > TN_KIT_TUNING_VERSION) {
        return tn_fail(why, TN_INVALID,
                       "the format has version %d, and this build reads version %d. Update "
                       "Tenon, or tune again into another file",
                       version, TN_KIT_TUNING_VERSION);
    }
    text += strspn(text, BLANKS);
    if (!is_number || (*text && *text != '#')) {
        return tn_fail(why, TN_INVALID, "the header should be \"" SIGNATURE " %d\"",
                       TN_KIT_TUNING_VERSION);
    }
    p->dialect = OWN;
    return TN_OK;
}

static bool take_cltuner_header(parser* p, const char* line) {
    if (!skip_word(&line, "lws")) return false;
    const bool has_wbsm = skip_word(&line, "wbsm");
    if (!is_empty(line)) return false;
    p->dialect = has_wbsm ? CLTUNER_WBSM : CLTUNER;
    return true;
}

/// Whether a line above the first header or row is prose. A row that is broken must not pass for
/// that, so this looks for its traces: four fields, a number as a field, or a row's mark.
static bool is_title(const char* line) {
    const char* end = line + length_without(line, BLANKS ";");
    size_t separators = 0;
    size_t numbers = 0;
    for (const char* c = line; c < end; c++) {
        if (!strchr(";,\t ", *c)) continue;
        const size_t digits = strspn(c + 1, "0123456789");
        const bool is_number = digits && strchr(";,\t ", c[1 + digits]);
        if (*c == ';' && is_number) return false;
        separators += *c == ';';
        numbers = is_number ? numbers + 1 : strchr(";,\t ", c[1]) ? numbers : 0;
    }
    return separators < 3 && numbers < 3 && !(strstr(line, "measured") && strchr(line, '='));
}

static void take_comment(parser* p, const char* text) {
    const size_t length = length_without(text, BLANKS);
    memcpy(p->comment + p->comment_size, text, length);
    p->comment_size += length;
    p->comment[p->comment_size++] = '\n';
    p->comment[p->comment_size] = 0;
}

static tn_status take_row(parser* p, char* line, tn_message* why) {
    parsed_row parsed;
    if (p->dialect == OWN) {
        const char* comment = NULL;
        TN_TRY(tn_kit_tuning_parse_own(line, &parsed, &comment, why));
        if (comment) take_comment(p, comment);
    } else {
        line[length_without(line, BLANKS ";")] = 0;
        TN_TRY(tn_kit_tuning_parse_cltuner(line, p->dialect == CLTUNER_WBSM, &parsed, why));
    }
    tn_kit_tuning_row* row = &parsed.row;
    row->comment = p->comment_size ? p->comment : NULL;
    p->comment_size = 0;
    if (tn_kit_tuning_find(p->table, row->plugin, row->device, row->key)) {
        return tn_kit_tuning_check(row, why);
    }
    return tn_kit_tuning_put(p->table, row, why);
}

static tn_status take_line(parser* p, char* line, tn_message* why) {
    if (starts_with(line, BYTE_ORDER_MARK)) line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, BLANKS);
    const char* rest = line;
    if (is_empty(line) || take_cltuner_header(p, line)) return TN_OK;
    if (skip_word(&rest, SIGNATURE)) return take_version(p, rest, why);
    if (*line == '#') {
        take_comment(p, line);
        return TN_OK;
    }
    if (p->dialect == UNDECIDED && is_title(line)) {
        p->has_title = true;
        return TN_OK;
    }
    if (p->dialect == UNDECIDED) p->dialect = CLTUNER;
    return take_row(p, line, why);
}

/// Cuts off the line at `*text`, which ends with LF, CRLF or CR, and moves to the next.
static char* next_line(char** text) {
    char* line = *text;
    char* end = line + strcspn(line, "\r\n");
    *text = end + (starts_with(end, "\r\n") ? 2 : *end != 0);
    *end = 0;
    return line;
}

static tn_status keep_last_comment(const parser* p, tn_message* why) {
    tn_kit_tuning* table = p->table;
    const char* before = table->comment ? table->comment : "";
    if (!p->comment_size || strcmp(before, p->comment) == 0) return TN_OK;
    char* joined = table_allocate(table, strlen(before) + p->comment_size + 1);
    if (!joined) return no_memory(why);
    memcpy(stpcpy(joined, before), p->comment, p->comment_size);
    table_free(table, table->comment);
    table->comment = joined;
    return TN_OK;
}

static tn_status take_lines(parser* p, const char* name, char* text, tn_message* why) {
    for (size_t number = 1; *text; number++) {
        tn_message cause;
        const tn_status status = take_line(p, next_line(&text), &cause);
        if (status != TN_OK) {
            return tn_fail(why, status, "%s, line %zu: %s.", name, number, cause.text);
        }
    }
    if (p->has_title && p->dialect == UNDECIDED) {
        return tn_fail(why, TN_INVALID,
                       "%s is no tuning file: it has neither the line \"" SIGNATURE
                       " %d\" nor CLTuner's rows, KEY;X;Y;Z.",
                       name, TN_KIT_TUNING_VERSION);
    }
    return keep_last_comment(p, why);
}

tn_status tn_kit_tuning_parse(tn_kit_tuning* table, const char* name, const void* data, size_t size,
                              tn_message* why) {
    if (size == 0) return TN_OK;
    if (size > TN_KIT_TUNING_MAX_BYTES) {
        return tn_fail(why, TN_INVALID, "%s is larger than %d MiB, the limit for a tuning file.",
                       name, TN_KIT_TUNING_MAX_BYTES >> 20);
    }
    if (memchr(data, 0, size)) {
        return tn_fail(why, TN_INVALID, "%s is UTF-16, or is not text. Save it as UTF-8.", name);
    }
    // The text, then room for all of it as comments, whose last line may gain an ending.
    char* text = table_allocate(table, (size + 1) + (size + 2));
    if (!text) return no_memory(why);
    memcpy(text, data, size);
    parser p = {.table = table, .comment = text + size + 1};
    const tn_status status = take_lines(&p, name, text, why);
    table_free(table, text);
    return status;
}
