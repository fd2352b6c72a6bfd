#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "files/label_formats.h"

enum { MAX_DIGITS = 9 };

static const char blanks[] = " \t";
static const char delimiters[] = ",;:=\t|";

typedef struct line_list {
    char** lines;
    size_t count;
} line_list;

/// The parts of a line that has a number. The name is not ended.
typedef struct numbered_line {
    int64_t number;
    const char* name;
    size_t length;
    bool delimited;  ///< By more than a space, so that the number is hardly part of the name.
} numbered_line;

typedef bool line_parser(const char* line, numbered_line* out_parts);

const char* label_number(const char* text, int64_t* out_number) {
    const size_t digits = strspn(text, "0123456789");
    *out_number = strtoll(text, NULL, 10);
    return digits && digits <= MAX_DIGITS ? text + digits : NULL;
}

/// Ends the line at `*text` in place, without the blanks around it, and moves on to the next.
static char* take_line(char** text) {
    char* start = *text + strspn(*text, blanks);
    char* end = start + strcspn(start, "\r\n");
    *text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != 0);
    while (end > start && strchr(blanks, end[-1])) end--;
    *end = 0;
    return start;
}

/// Blank lines count, except at the end.
static line_list split_lines(char* text) {
    line_list list = {allocate(strlen(text), sizeof(char*))};
    for (size_t line = 0; *text; line++) {
        list.lines[line] = take_line(&text);
        if (*list.lines[line]) list.count = line + 1;
    }
    return list;
}

/// Drops the quotes of a spreadsheet or of a printed Python dictionary, and what follows them.
static void unquote(numbered_line* parts) {
    const char quote = *parts->name;
    size_t end = parts->length;
    while (end > 0 && strchr(",;} \t", parts->name[end - 1])) end--;
    if (end < 2 || (quote != '"' && quote != '\'') || parts->name[end - 1] != quote) return;
    parts->name++;
    parts->length = end - 2;
}

/// "7 seven", "7: seven", "7,seven", "7. seven", "7) seven", "7 - seven" and "{7: 'seven',".
static bool parse_leading(const char* line, numbered_line* out_parts) {
    line += *line == '{';
    const bool quoted = *line == '"';
    const char* end = label_number(line + quoted, &out_parts->number);
    if (!end || (quoted && *end++ != '"')) return false;
    if (strncmp(end, ".0", 2) == 0 && end[2] && strchr(delimiters, end[2])) end += 2;
    const char* mark = end + strspn(end, " ");
    const bool is_delimiter = *mark && strchr(delimiters, *mark);
    const bool is_bullet = *mark && strchr(".)-", *mark) && isblank((unsigned char)mark[1]);
    out_parts->delimited = is_delimiter || is_bullet;
    const char* name = mark + out_parts->delimited;
    if (name == end) return false;
    // "1,000 yen" and "12:30" may be names.
    if (name == end + 1 && isdigit((unsigned char)*name)) out_parts->delimited = false;
    out_parts->name = name + strspn(name, blanks);
    out_parts->length = strlen(out_parts->name);
    // A spreadsheet's empty last column.
    if (is_delimiter && out_parts->length && out_parts->name[out_parts->length - 1] == *mark) {
        out_parts->length--;
    }
    unquote(out_parts);
    return true;
}

/// "seven,7" and "seven 7". Most such numbers are part of the name, as in "Boeing 747".
static bool parse_trailing(const char* line, numbered_line* out_parts) {
    const char* digits = line + strlen(line);
    while (digits > line && isdigit((unsigned char)digits[-1])) digits--;
    const char* end = digits;
    while (end > line && (end[-1] == ' ' || strchr(delimiters, end[-1]))) end--;
    *out_parts = (numbered_line){.name = line, .length = (size_t)(end - line)};
    unquote(out_parts);
    return end > line && end < digits && label_number(digits, &out_parts->number);
}

/// Such as an empty row of a spreadsheet.
static bool is_filler(const char* line) {
    return *line == '#' || !line[strspn(line, ",;\t }")];
}

/// Whether a line that comes before the numbered ones names columns or a section, not a class.
static bool is_heading(const char* line) {
    static const char* const words[] = {"id", "index", "idx", "class", "label", "name", "names"};
    if (strpbrk(line, delimiters) || *line == '{') return true;
    for (size_t i = 0; i < TN_COUNT(words); i++) {
        if (strncasecmp(line, words[i], strlen(words[i])) == 0 && line[strlen(words[i])] == ' ') {
            return true;
        }
    }
    return false;
}

static void clear(label_list* list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->labels[i].name);
        free(list->labels[i].line);
    }
    list->count = 0;
}

/// Leaves the list empty unless every line has a number, but for a heading and what is above it.
static void take_numbered(line_list text, line_parser* parse, label_list* list) {
    bool may_start = true;
    for (size_t i = 0; i < text.count; i++) {
        const char* line = text.lines[i];
        numbered_line parts;
        if (is_filler(line)) continue;
        const bool has_number = parse(line, &parts);
        if (!has_number && !list->count) {
            may_start = is_heading(line);
            continue;
        }
        if (!has_number || !may_start) {
            clear(list);
            return;
        }
        list->labels[list->count] =
            (label){parts.number, format_text("%.*s", (int)parts.length, parts.name),
                    parts.delimited ? NULL : format_text("%s", line), list->count};
        list->count++;
    }
    // A few lines that start with a number do not make a long list's other lines a heading.
    size_t filled = 0;
    for (size_t i = 0; i < text.count; i++) filled += !is_filler(text.lines[i]);
    if (list->count * 2 <= filled) clear(list);
}

/// "1 star", "2 stars" and "3 stars" count things, and do not number classes.
static bool are_amounts(const label_list* list) {
    size_t repeats = 0;
    for (size_t i = 0; i < list->count; i++) {
        const label* last = &list->labels[list->count - 1];
        repeats += list->labels[i].line && strcmp(list->labels[i].name, last->name) == 0;
    }
    return repeats > 1 && repeats * 2 > list->count;
}

/// Whether the numbers are those from 0 on, each once.
static bool is_permutation(const label_list* list) {
    bool* seen = allocate(list->count, sizeof *seen);
    size_t distinct = 0;
    for (size_t i = 0; i < list->count; i++) {
        const size_t number = (size_t)list->labels[i].number;
        if (number >= list->count || seen[number]) break;
        seen[number] = true;
        distinct++;
    }
    free(seen);
    return distinct == list->count;
}

void labels_from_lines(char* text, label_list* list) {
    const line_list lines = split_lines(text);
    list->labels = allocate(lines.count, sizeof *list->labels);
    take_numbered(lines, parse_leading, list);
    if (!list->count) {
        take_numbered(lines, parse_trailing, list);
        if (!is_permutation(list)) clear(list);
    }
    if (are_amounts(list)) clear(list);
    if (!list->count) {
        for (size_t i = 0; i < lines.count; i++) {
            list->labels[i] = (label){(int64_t)i, format_text("%s", lines.lines[i]), NULL, i};
        }
        list->count = lines.count;
    }
    free(lines.lines);
}
