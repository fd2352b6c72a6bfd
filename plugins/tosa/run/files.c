#include "run/files.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ops/translation.h"

static tn_status fail_on(const char* action, const char* path, tn_message* why) {
    return tn_fail(why, TN_IO_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

/// False, with `errno` set, if the path is too long.
static bool join(tosa_path* out_path, const char* folder, const char* name) {
    errno = ENAMETOOLONG;
    return snprintf(out_path->text, sizeof out_path->text, "%s/%s", folder, name) < PATH_MAX;
}

tn_status tosa_make_folder(tosa_path* out_folder, tn_message* why) {
    const char* parent = getenv("TMPDIR");
    if (!parent || !parent[0]) parent = P_tmpdir;
    if (join(out_folder, parent, "tenon-tosa-XXXXXX") && mkdtemp(out_folder->text)) return TN_OK;
    fail_on("make a temporary folder in", parent, why);
    tn_message_append(why, ". Set TMPDIR to a folder that can be written");
    return TN_IO_ERROR;
}

static int remove_entry(const char* path, const struct stat* status, int type, struct FTW* walk) {
    (void)status;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

void tosa_remove_folder(const tosa_path* folder) {
    enum { OPEN_FOLDERS = 4 };
    nftw(folder->text, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

typedef struct new_file {
    tosa_path path;
    FILE* stream;
} new_file;

static tn_status create(new_file* out_file, const char* folder, const char* name, tn_message* why) {
    out_file->stream =
        join(&out_file->path, folder, name) ? fopen(out_file->path.text, "we") : NULL;
    return out_file->stream ? TN_OK : fail_on("create", out_file->path.text, why);
}

/// Closes the file, and reports any write that failed.
static tn_status complete(new_file* file, tn_message* why) {
    const bool failed = ferror(file->stream);
    return fclose(file->stream) != 0 || failed ? fail_on("write", file->path.text, why) : TN_OK;
}

tn_status tosa_write_graph(const char* folder, const char* name, const tosa_file* file,
                           tn_message* why) {
    new_file out;
    TN_TRY(create(&out, folder, name, why));
    fwrite(file->data, 1, file->size, out.stream);
    return complete(&out, why);
}

static void write_names(FILE* stream, const char* key, bool inputs, uint32_t count,
                        const char* suffix) {
    fprintf(stream, ",\n \"%s\": [", key);
    for (uint32_t i = 0; i < count; i++) {
        fputs(i ? ", \"" : "\"", stream);
        fprintf(stream, inputs ? TOSA_INPUT_NAME "%s\"" : TOSA_OUTPUT_NAME "%s\"", i, suffix);
    }
    fputc(']', stream);
}

tn_status tosa_write_descriptor(const char* folder, const char* name, const char* graph_name,
                                uint32_t input_count, uint32_t output_count, tn_message* why) {
    new_file out;
    TN_TRY(create(&out, folder, name, why));
    fprintf(out.stream, "{\"tosa_file\": \"%s\"", graph_name);
    write_names(out.stream, "ifm_name", true, input_count, "");
    write_names(out.stream, "ifm_file", true, input_count, ".npy");
    write_names(out.stream, "ofm_name", false, output_count, "");
    write_names(out.stream, "ofm_file", false, output_count, ".npy");
    fputs("}\n", out.stream);
    return complete(&out, why);
}

/// A .npy file of version 1.0 starts with these, and the header's length in two bytes.
static const char npy_magic[8] = "\x93NUMPY\x01";

/// NumPy's name for the type in which `dtype` is held, without its byte order.
static const char* npy_type(tn_dtype dtype) {
    switch (tosa_held_type(dtype)) {
        case TN_F32: return "f4";
        case TN_F16: return "f2";
        case TN_I32: return "i4";
        case TN_I16: return "i2";
        case TN_I8: return "i1";
        default: return "b1";
    }
}

static void write_npy_header(FILE* stream, const tn_tensor* tensor) {
    const tosa_shape shape = tosa_shape_of(tensor);
    tn_message header = {""};
    tn_message_append(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                      tn_dtype_size(tensor->dtype) == 1 ? '|' : '<', npy_type(tensor->dtype));
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        tn_message_append(&header, "%" PRId64 ",", shape.dims[axis]);
    }
    tn_message_append(&header, "), }");
    // The reference model reads 128 bytes at most, which hold the shape of any tensor below 2 GiB.
    const uint16_t length = 128 - sizeof npy_magic - sizeof length;
    fwrite(npy_magic, 1, sizeof npy_magic, stream);
    fwrite(&length, sizeof length, 1, stream);
    fprintf(stream, "%-*s\n", length - 1, header.text);
}

tn_status tosa_write_input(const char* folder, uint32_t index, const tn_tensor* tensor,
                           const void* data, tn_message* why) {
    char name[32];
    snprintf(name, sizeof name, TOSA_INPUT_NAME ".npy", index);
    new_file out;
    TN_TRY(create(&out, folder, name, why));
    write_npy_header(out.stream, tensor);
    if (tensor->dtype != TN_I64) {
        fwrite(data, 1, tn_tensor_bytes(tensor), out.stream);
        return complete(&out, why);
    }
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        const int32_t held =
            (int32_t)tn_saturate(((const int64_t*)data)[i], tn_dtype_range(TN_I32));
        fwrite(&held, sizeof held, 1, out.stream);
    }
    return complete(&out, why);
}

static bool read_npy_header(FILE* stream, tn_dtype dtype) {
    char magic[sizeof npy_magic];
    uint16_t length = 0;
    char header[512] = "";
    char type[8];
    snprintf(type, sizeof type, "%s'", npy_type(dtype));
    return fread(magic, sizeof magic, 1, stream) == 1 &&
           memcmp(magic, npy_magic, sizeof magic) == 0 &&
           fread(&length, sizeof length, 1, stream) == 1 && length < sizeof header &&
           fread(header, length, 1, stream) == 1 && strstr(header, type);
}

static bool read_npy(FILE* stream, const tn_tensor* tensor, void* data) {
    if (!read_npy_header(stream, tensor->dtype)) return false;
    if (tensor->dtype != TN_I64) {
        return fread(data, tn_tensor_bytes(tensor), 1, stream) == 1 && fgetc(stream) == EOF;
    }
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        int32_t held = 0;
        if (fread(&held, sizeof held, 1, stream) != 1) return false;
        ((int64_t*)data)[i] = held;
    }
    return fgetc(stream) == EOF;
}

tn_status tosa_read_output(const char* folder, uint32_t index, const tn_tensor* tensor, void* data,
                           tn_message* why) {
    char name[32];
    snprintf(name, sizeof name, TOSA_OUTPUT_NAME ".npy", index);
    tosa_path path;
    FILE* stream = join(&path, folder, name) ? fopen(path.text, "re") : NULL;
    if (!stream) {
        return tn_fail(why, TN_DEVICE_ERROR, "the reference model left no %s: %s", name,
                       strerror(errno));
    }
    const bool whole = read_npy(stream, tensor, data);
    fclose(stream);
    if (whole) return TN_OK;
    tn_tensor_text type;
    return tn_fail(why, TN_DEVICE_ERROR, "the reference model's %s does not hold a tensor of %s",
                   name, tn_tensor_describe(tensor, &type));
}

/// FNV-1a.
static uint64_t fingerprint(const tosa_file* file) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < file->size; i++) hash = (hash ^ file->data[i]) * UINT64_C(0x100000001B3);
    return hash;
}

/// The file is written in a folder of its own and then moved, so that no reader sees a part of it.
tn_status tosa_keep_graph(const char* folder, const tosa_file* file, tosa_path* out_path,
                          tn_message* why) {
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64 ".tosa", fingerprint(file));
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) return fail_on("make the folder", folder, why);
    tosa_path staging;
    if (!join(&staging, folder, ".tenon-XXXXXX") || !mkdtemp(staging.text)) {
        return fail_on("write in", folder, why);
    }
    tn_status status = tosa_write_graph(staging.text, name, file, why);
    tosa_path staged;
    if (status == TN_OK && (!join(&staged, staging.text, name) || !join(out_path, folder, name) ||
                            rename(staged.text, out_path->text) != 0)) {
        status = fail_on("write in", folder, why);
    }
    tosa_remove_folder(&staging);
    return status;
}
