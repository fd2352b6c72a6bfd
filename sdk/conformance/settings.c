#include "settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// The arguments, which the options and then the plugin paths follow. "" stands for NULL.
enum { NUMBERS, PLUGIN, FILTER, DEVICE, TUNING, CACHE, REPRODUCER, FIXED_COUNT };
/// The first argument has these, with a colon after each.
enum { FIRST, LEVEL, SEED, ALLOW, THREADS, BENCH, ISOLATE, OPTION_COUNT, NUMBER_COUNT };
enum { NUMBERS_SIZE = NUMBER_COUNT * 21 + 1 };

const char* level_name(conform_level level) {
    static const char* const names[LEVEL_COUNT] = {"quick", "standard", "deep"};
    return names[level];
}

static const char* or_empty(const char* text) {
    return text ? text : "";
}

static const char* or_null(const char* text) {
    return *text ? text : NULL;
}

const char** settings_file(conform_settings* settings, size_t index) {
    const char** const files[SETTINGS_FILE_COUNT] = {&settings->tuning, &settings->reproducer};
    return files[index];
}

const char** settings_to_arguments(const conform_settings* settings, size_t first) {
    const size_t count = FIXED_COUNT + (size_t)settings->option_count + settings->plugin_path_count;
    const char** arguments = calloc(1, (count + 1) * sizeof *arguments + NUMBERS_SIZE);
    if (!arguments) return NULL;
    char* numbers = (char*)(arguments + count + 1);
    snprintf(numbers, NUMBERS_SIZE, "%zu:%u:%" PRIu64 ":%u:%u:%d:%d:%u:", first, settings->level,
             settings->seed, settings->allow, settings->threads, settings->bench, settings->isolate,
             settings->option_count);
    arguments[NUMBERS] = numbers;
    arguments[PLUGIN] = settings->plugin;
    arguments[FILTER] = or_empty(settings->filter);
    arguments[DEVICE] = or_empty(settings->device);
    arguments[TUNING] = or_empty(settings->tuning);
    arguments[CACHE] = or_empty(settings->cache);
    arguments[REPRODUCER] = or_empty(settings->reproducer);
    const char** next = arguments + FIXED_COUNT;
    for (uint32_t i = 0; i < settings->option_count; i++) *next++ = settings->options[i];
    for (uint32_t i = 0; i < settings->plugin_path_count; i++) *next++ = settings->plugin_paths[i];
    return arguments;
}

bool settings_from_arguments(int count, char** arguments, conform_settings* out_settings,
                             size_t* out_first) {
    if (count < FIXED_COUNT) return false;
    uint64_t numbers[NUMBER_COUNT];
    char* cursor = arguments[NUMBERS];
    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        numbers[i] = strtoull(cursor, &cursor, 10);
        if (*cursor++ != ':') return false;
    }
    const uint32_t listed = (uint32_t)count - FIXED_COUNT;
    if (numbers[OPTION_COUNT] > listed || numbers[LEVEL] >= LEVEL_COUNT) return false;
    const char* const* lists = (const char* const*)arguments + FIXED_COUNT;
    *out_first = numbers[FIRST];
    *out_settings = (conform_settings){
        .plugin = arguments[PLUGIN],
        .filter = or_null(arguments[FILTER]),
        .device = or_null(arguments[DEVICE]),
        .tuning = or_null(arguments[TUNING]),
        .cache = or_null(arguments[CACHE]),
        .reproducer = or_null(arguments[REPRODUCER]),
        .level = (conform_level)numbers[LEVEL],
        .seed = numbers[SEED],
        .allow = (uint32_t)numbers[ALLOW],
        .threads = (uint32_t)numbers[THREADS],
        .bench = numbers[BENCH],
        .isolate = numbers[ISOLATE],
        .options = lists,
        .option_count = (uint32_t)numbers[OPTION_COUNT],
        .plugin_paths = lists + numbers[OPTION_COUNT],
        .plugin_path_count = listed - (uint32_t)numbers[OPTION_COUNT],
    };
    return true;
}
