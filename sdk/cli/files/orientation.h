/// A picture's EXIF orientation, through libexif. Only in a build with pictures.
#ifndef TENON_CLI_FILES_ORIENTATION_H
#define TENON_CLI_FILES_ORIENTATION_H

#include "files/file.h"

/// That of a JPEG, PNG or WebP file, from 1 to 8. It is 1, upright, if the file gives none.
int picture_orientation(const file_contents* file);

#endif
