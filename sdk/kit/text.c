#include <tenon/kit/text.h>

size_t tn_kit_decode_character(const char* text, uint32_t* out_code) {
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t* bytes = (const uint8_t*)text;
    *out_code = bytes[0] < 0x80 ? bytes[0] : TN_KIT_NOT_UTF8;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8) return 1;
    const size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 1;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < smallest[length] || is_surrogate || code > 0x10FFFF) return 1;
    *out_code = code;
    return length;
}

bool tn_kit_is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069) || code == TN_KIT_NOT_UTF8;
}

void tn_kit_print_text(const char* text, int indent, FILE* stream) {
    while (*text) {
        uint32_t code = 0;
        const size_t length = tn_kit_decode_character(text, &code);
        if (code == '\n' && indent) {
            const size_t present = strspn(text + 1, " ");
            fprintf(stream, "\n%*s", present < (size_t)indent ? indent - (int)present : 0, "");
        } else if (tn_kit_is_control(code)) {
            fputc('?', stream);
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length;
    }
}
