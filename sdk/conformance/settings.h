/// What the user asked of a run, and its passage to the child process as arguments.
#ifndef TENON_CONFORMANCE_SETTINGS_H
#define TENON_CONFORMANCE_SETTINGS_H

#include <tenon/status.h>

/// How deep a run goes. Each level has all the cases of those before it.
typedef enum conform_level { LEVEL_QUICK, LEVEL_STANDARD, LEVEL_DEEP, LEVEL_COUNT } conform_level;

/// As `--level` spells it.
const char* level_name(conform_level level);

typedef struct conform_settings {
    const char* plugin;  ///< A file or an id.
    const char* filter;  ///< These four may be NULL.
    const char* device;
    const char* tuning;  ///< A file.
    const char* cache;
    conform_level level;
    uint64_t seed;
    uint32_t allow;  ///< TN_ALLOW_ bits.
    uint32_t threads;
    bool bench;
    bool isolate;
    const char* const* options;
    uint32_t option_count;
    const char* const* plugin_paths;  ///< Searched first for an id.
    uint32_t plugin_path_count;
    const char* reproducer;  ///< A file to run in place of the catalogue, or NULL.
} conform_settings;

/// The settings that name a file which the child reads, and which is sent to one that is elsewhere.
enum { SETTINGS_FILE_COUNT = 2 };
const char** settings_file(conform_settings* settings, size_t index);

/// The arguments that make a child run the selected cases from index `first` on. They point into
/// `settings` and into their own block, which the caller frees. NULL without memory.
const char** settings_to_arguments(const conform_settings* settings, size_t first);

/// The inverse. `out_settings` points into `arguments`. False if they are malformed.
bool settings_from_arguments(int count, char** arguments, conform_settings* out_settings,
                             size_t* out_first);

#endif
