/// A file, mapped read-only.
#ifndef TENON_CORE_MAPPING_H
#define TENON_CORE_MAPPING_H

#include <sys/stat.h>
#include <tenon/status.h>

typedef struct tn_mapping {
    const uint8_t* data;  ///< NULL for an empty file.
    size_t size;
    struct stat identity;
} tn_mapping;

tn_status tn_mapping_open(const char* path, tn_mapping* out_mapping, tn_message* why);
void tn_mapping_close(tn_mapping* mapping);

/// Whether all of these bytes lie in the file.
bool tn_mapping_holds(const tn_mapping* mapping, const void* data, size_t size);

/// Takes these bytes, if they are the file's, out of the resident set. They stay readable.
void tn_mapping_page_out(const tn_mapping* mapping, const void* data, size_t size);

#endif
