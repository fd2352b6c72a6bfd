#include "files/npy.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/allocation.h"
#include "files/writing.h"

static const char magic[] = "\x93NUMPY";
enum {
    MAGIC_SIZE = sizeof magic - 1,
    LENGTH_OFFSET = MAGIC_SIZE + 2,  // After the major and minor version.
    DATA_ALIGNMENT = 64,
};

typedef struct npy_layout {
    bool big_endian;
    bool fortran_order;
} npy_layout;

bool npy_recognise(const file_contents* file) {
    return file->size >= MAGIC_SIZE && memcmp(file->data, magic, MAGIC_SIZE) == 0;
}

/// The header is a Python dictionary. Returns where the value of `key` starts, or "".
static const char* find_value(const char* header, const char* key) {
    const char* found = strstr(header, key);
    if (!found) return "";
    found += strlen(key);
    if (*found != '\'' && *found != '"') return "";
    return found + 1 + strspn(found + 1, " :");
}

static bool parse_type(const char* text, array_type* out_type, npy_layout* layout) {
    if (*text != '\'' && *text != '"') return false;
    const char quote = *text++;
    layout->big_endian = *text == '>';
    if (*text && strchr("<>|=", *text)) text++;
    static const char* const known[] = {"f2", "f4", "f8", "i1", "i2", "i4", "i8",
                                        "u1", "u2", "u4", "u8", "b1", "V2"};
    for (size_t i = 0; i < TN_COUNT(known); i++) {
        if (strncmp(text, known[i], 2) != 0 || text[2] != quote) continue;
        *out_type = (array_type){(array_kind)text[0], (uint32_t)(text[1] - '0')};
        return true;
    }
    return false;
}

static bool parse_shape(const char* text, stored_array* array) {
    if (*text++ != '(') return false;
    text += strspn(text, " ");
    while (isdigit((unsigned char)*text) && array->rank < TN_MAX_RANK) {
        char* end = NULL;
        errno = 0;
        array->dims[array->rank++] = strtoll(text, &end, 10);
        if (errno) return false;
        text = end + strspn(end, "L, ");  // Python 2 wrote long integers as 3L.
    }
    return *text == ')';
}

static tn_status parse_header(const char* header, const char* path, stored_array* array,
                              npy_layout* layout, tn_message* why) {
    const char* type = find_value(header, "descr");
    const char* order = find_value(header, "fortran_order");
    layout->fortran_order = strncmp(order, "True", 4) == 0;
    if (!*type || (!layout->fortran_order && strncmp(order, "False", 5) != 0)) {
        return tn_fail(why, TN_INVALID, "%s has a damaged .npy header.", path);
    }
    if (!parse_type(type, &array->type, layout)) {
        return tn_decline(why, "%s holds elements of type %.*s. Save floats, integers or bools.",
                          path, (int)strcspn(type, ",\n"), type);
    }
    if (!parse_shape(find_value(header, "shape"), array)) {
        return tn_fail(why, TN_INVALID, "%s has a damaged shape, or more than %d axes.", path,
                       TN_MAX_RANK);
    }
    return TN_OK;
}

/// Where the element at row-major `index` lies in column-major data.
static size_t column_major_index(const stored_array* array, size_t index) {
    size_t result = 0;
    for (uint32_t axis = array->rank; axis-- > 0;) {
        const size_t size = (size_t)array->dims[axis];
        result = result * size + index % size;
        index /= size;
    }
    return result;
}

static void copy_elements(const uint8_t* source, size_t bytes, npy_layout layout,
                          stored_array* array) {
    array->data = allocate(bytes, 1);
    if (!layout.big_endian && !layout.fortran_order) {
        memcpy(array->data, source, bytes);
        return;
    }
    const size_t size = array->type.size;
    for (size_t i = 0; i < bytes / size; i++) {
        const size_t from = layout.fortran_order ? column_major_index(array, i) : i;
        for (size_t byte = 0; byte < size; byte++) {
            const size_t from_byte = layout.big_endian ? size - 1 - byte : byte;
            array->data[i * size + byte] = source[from * size + from_byte];
        }
    }
}

static tn_status truncated(const file_contents* file, tn_message* why) {
    return tn_fail(why, TN_INVALID, "%s is truncated: it ends after %zu bytes.", file->path,
                   file->size);
}

tn_status npy_parse(const file_contents* file, stored_array* out_array, tn_message* why) {
    *out_array = (stored_array){0};
    if (!npy_recognise(file)) {
        return tn_fail(why, TN_INVALID, "%s is not a .npy file. Write it with numpy.save.",
                       file->path);
    }
    uint32_t header_size = 0;
    if (file->size < LENGTH_OFFSET + sizeof header_size) return truncated(file, why);
    const unsigned version = file->data[MAGIC_SIZE];
    if (version < 1 || version > 3) {
        return tn_decline(why, "%s has .npy version %u; 1 to 3 are read.", file->path, version);
    }
    const size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    const size_t header_offset = LENGTH_OFFSET + length_size;
    memcpy(&header_size, file->data + LENGTH_OFFSET, length_size);
    if (header_size > file->size - header_offset) return truncated(file, why);

    char* header = memcpy(allocate(header_size + 1UL, 1), file->data + header_offset, header_size);
    npy_layout layout = {0};
    const tn_status status = parse_header(header, file->path, out_array, &layout, why);
    free(header);
    TN_TRY(status);

    const size_t offset = header_offset + header_size;
    size_t bytes = 0;
    if (!array_bytes(out_array, &bytes) || bytes > file->size - offset) return truncated(file, why);
    copy_elements(file->data + offset, bytes, layout, out_array);
    return TN_OK;
}

const file_kind npy_kind = {"a .npy tensor", magic};

static void write_header(FILE* stream, const tn_tensor* tensor) {
    char shape[sizeof(tn_tensor_text)] = "";
    char* end = shape;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        end += sprintf(end, "%lld,", (long long)tensor->dims[axis]);
    }
    const array_type type = array_type_of(tensor->dtype);
    char* header = format_text("{'descr': '%c%c%u', 'fortran_order': False, 'shape': (%s),}",
                               type.size == 1 ? '|' : '<', type.kind, type.size, shape);
    const size_t start = LENGTH_OFFSET + sizeof(uint16_t);
    const size_t data_offset = ((start + strlen(header)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT;
    const int length = (int)(data_offset - start);
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xFF, length >> 8, length - 1,
            header);
    free(header);
}

tn_status npy_write(const char* path, const tn_tensor* tensor, tn_message* why) {
    FILE* stream = NULL;
    TN_TRY(file_create(path, &stream, why));
    write_header(stream, tensor);
    if (tn_tensor_bytes(tensor)) fwrite(tensor->data, 1, tn_tensor_bytes(tensor), stream);
    return file_finish(why);
}

bool npy_is_from_tenon(const char* path) {
    // NumPy puts a space after each comma, and `write_header` none after those of the shape or the
    // last. In files of release 1.0 the last has one, so only their shape can tell.
    static const char pattern[] =
        "^\\{'descr': '[^']+', 'fortran_order': False, 'shape': "
        "\\((([0-9]+,)*\\),|([0-9]+,){2,}\\), )\\} *\n";
    char start[512] = "";
    struct stat facts;
    FILE* stream = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
    if (!stream) return false;
    const size_t size = fread(start, 1, sizeof start - 1, stream);
    fclose(stream);
    const size_t header = LENGTH_OFFSET + sizeof(uint16_t);
    regex_t compiled;
    if (size < header || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) return false;
    const bool matches = regexec(&compiled, start + header, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}
