/// What kind of file an input is: by its first bytes, which a pipe has too, or else by its name.
#ifndef TENON_CLI_FILES_FORMAT_H
#define TENON_CLI_FILES_FORMAT_H

#include "files/file.h"

typedef enum format_kind {
    FORMAT_UNKNOWN,  ///< This includes audio, which libsndfile tells by itself.
    FORMAT_NPY,
    FORMAT_ZIP,
    FORMAT_TENSOR_PROTO,
    FORMAT_PICTURE,
    FORMAT_OTHER_PICTURE,  ///< These three are known only so as to be refused by name.
    FORMAT_OTHER_AUDIO,
    FORMAT_OTHER_DATA,
} format_kind;

format_kind format_of(const file_contents* file);

/// Declines a file that is not read, with its format's name if that is known, and the way out.
tn_status format_refuse(const file_contents* file, tn_message* why);

#endif
