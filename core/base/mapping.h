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

#endif
