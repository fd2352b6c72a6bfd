#include "base/markup.h"

#include <tenon/kit/text.h>
#include <unistd.h>

void print_markup(const char* text, FILE* stream) {
    while (*text) {
        uint32_t code = 0;
        const size_t length = tn_kit_decode_character(text, &code);
        const bool is_xml =
            code >= ' ' && code != 0xFFFE && code != 0xFFFF && code != TN_KIT_NOT_UTF8;
        if (strchr("<>&\"'\t\n\r", *text)) {
            fprintf(stream, "&#%d;", *text);
        } else if (!is_xml || (tn_kit_is_control(code) && isatty(fileno(stream)))) {
            fputs("&#xFFFD;", stream);
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length;
    }
}
