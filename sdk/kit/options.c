#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/kit/options.h>

tn_status tn_kit_option_integer(const tn_host* host, const char* key, int64_t min, int64_t max,
                                int64_t* value, tn_message* why) {
    const char* text = host->option(host, key);
    if (!text) return TN_OK;
    char* end = NULL;
    errno = 0;
    const long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < min || number > max) {
        return tn_fail(why, TN_INVALID, "option %s is \"%s\"; it takes a number from %lld to %lld",
                       key, text, (long long)min, (long long)max);
    }
    *value = number;
    return TN_OK;
}

tn_status tn_kit_option_choice(const tn_host* host, const char* key, const char* const* words,
                               size_t count, int32_t* value, tn_message* why) {
    const char* text = host->option(host, key);
    if (!text) return TN_OK;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(text, words[i]) != 0) continue;
        *value = (int32_t)i;
        return TN_OK;
    }
    tn_fail(why, TN_INVALID, "option %s is \"%s\"; it takes", key, text);
    for (size_t i = 0; i < count; i++) {
        tn_message_append(why, "%s %s", i ? "," : "", words[i]);
    }
    return TN_INVALID;
}

void tn_kit_log(const tn_host* host, tn_log_level level, const char* format, ...) {
    tn_message line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    host->log(host, level, line.text);
}
