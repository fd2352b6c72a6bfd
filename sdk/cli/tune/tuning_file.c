#include "tune/tuning_file.h"

#include <stdlib.h>
#include <tenon/kit/tuning.h>

tn_status tuning_file_read(const char* path, file_contents* out_file, tn_message* why) {
    TN_TRY(file_read_small(path, out_file, why));
    tn_kit_tuning table = {0};
    const tn_status status = tn_kit_tuning_parse(&table, path, out_file->data, out_file->size, why);
    tn_kit_tuning_release(&table);
    if (status != TN_OK) {
        free(out_file->data);
        out_file->data = NULL;
    }
    return status;
}
