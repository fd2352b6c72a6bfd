#include "base/markup.h"

#include <string.h>

#include "base/json.h"

void print_markup(const char* text, FILE* stream) {
    json_t* valid = json_text(text);
    for (const char* at = json_string_value(valid); *at; at++) {
        const bool noncharacter =
            !strncmp(at, "\xEF\xBF\xBE", 3) || !strncmp(at, "\xEF\xBF\xBF", 3);
        if (strchr("<>&\"'\t\n\r", *at)) {
            fprintf(stream, "&#%d;", *at);
        } else if (noncharacter || (unsigned char)*at < ' ') {
            fputs("&#xFFFD;", stream);
            at += noncharacter ? 2 : 0;
        } else {
            fputc(*at, stream);
        }
    }
    json_decref(valid);
}
