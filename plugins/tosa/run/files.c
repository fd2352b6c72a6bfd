#include "run/files.h"

#include <common/fnv.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tenon/kit/atomic_file.h>
#include <unistd.h>

#include "ops/translation.h"

static tn_status fail_on(const char* action, const char* path, tn_message* why) {
    return tn_fail(why, TN_IO_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

static size_t stream_count(const tosa_files* files) {
    return (size_t)files->input_count + files->output_count + 2;
}

static tn_status create(FILE** out_stream, tn_message* why) {
    const int fd = memfd_create("tenon-tosa", MFD_CLOEXEC);
    *out_stream = fd < 0 ? NULL : fdopen(fd, "w+");
    if (*out_stream) return TN_OK;
    const tn_status status = fail_on("create", "a file for the reference model", why);
    if (fd >= 0) close(fd);
    return status;
}

/// Reports any write that failed.
static tn_status complete(FILE* stream, tn_message* why) {
    if (fflush(stream) == 0 && !ferror(stream)) return TN_OK;
    return fail_on("write", "a file for the reference model", why);
}

/// Names each tensor and its file, which is relative to the descriptor's folder.
static void list_tensors(FILE* descriptor, bool inputs, FILE* const* streams, uint32_t count) {
    const char* key = inputs ? "ifm" : "ofm";
    fprintf(descriptor, ",\n \"%s_name\": [", key);
    for (uint32_t i = 0; i < count; i++) {
        fputs(i ? ", \"" : "\"", descriptor);
        fprintf(descriptor, inputs ? TOSA_INPUT_NAME "\"" : TOSA_OUTPUT_NAME "\"", i);
    }
    fprintf(descriptor, "],\n \"%s_file\": [", key);
    for (uint32_t i = 0; i < count; i++) {
        fprintf(descriptor, "%s\"%d\"", i ? ", " : "", fileno(streams[i]));
    }
    fputc(']', descriptor);
}

tn_status tosa_files_open(const tosa_file* graph, uint32_t input_count, uint32_t output_count,
                          tosa_files* out_files, tn_message* why) {
    *out_files = (tosa_files){.input_count = input_count, .output_count = output_count};
    const size_t count = stream_count(out_files);
    FILE** streams = out_files->streams = calloc(count, sizeof(FILE*));
    if (!streams) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i++) TN_TRY(create(&streams[i], why));
    FILE* graph_stream = streams[count - 2];
    fwrite(graph->data, 1, graph->size, graph_stream);
    TN_TRY(complete(graph_stream, why));

    FILE* descriptor = streams[count - 1];
    fprintf(descriptor, "{\"tosa_file\": \"%d\"", fileno(graph_stream));
    list_tensors(descriptor, true, streams, input_count);
    list_tensors(descriptor, false, streams + input_count, output_count);
    fputs("}\n", descriptor);
    // Inherited descriptors would not do: a launcher closes them before it starts the program.
    char folder[PATH_MAX];
    if (!realpath("/proc/self/fd", folder)) return fail_on("find", "/proc/self/fd", why);
    snprintf(out_files->descriptor.text, PATH_MAX, "%s/%d", folder, fileno(descriptor));
    return complete(descriptor, why);
}

void tosa_files_close(tosa_files* files) {
    for (size_t i = 0; files->streams && i < stream_count(files); i++) {
        if (files->streams[i]) fclose(files->streams[i]);
    }
    free(files->streams);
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

tn_status tosa_write_input(const tosa_files* files, uint32_t index, const tn_tensor* tensor,
                           const void* data, tn_message* why) {
    FILE* stream = files->streams[index];
    write_npy_header(stream, tensor);
    if (tensor->dtype != TN_I64) {
        fwrite(data, 1, tn_tensor_bytes(tensor), stream);
        return complete(stream, why);
    }
    const int64_t count = tn_tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        const int32_t held =
            (int32_t)tn_saturate(((const int64_t*)data)[i], tn_dtype_range(TN_I32));
        fwrite(&held, sizeof held, 1, stream);
    }
    return complete(stream, why);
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

tn_status tosa_read_output(const tosa_files* files, uint32_t index, const tn_tensor* tensor,
                           void* data, tn_message* why) {
    FILE* stream = files->streams[files->input_count + index];
    if (ungetc(fgetc(stream), stream) == EOF) {
        return tn_fail(why, TN_DEVICE_ERROR, "the reference model left no " TOSA_OUTPUT_NAME,
                       index);
    }
    if (read_npy(stream, tensor, data)) return TN_OK;
    tn_tensor_text type;
    return tn_fail(why, TN_DEVICE_ERROR,
                   "the reference model's " TOSA_OUTPUT_NAME " does not hold a tensor of %s", index,
                   tn_tensor_describe(tensor, &type));
}

tn_status tosa_keep_graph(const char* folder, const tosa_file* file, tosa_path* out_path,
                          tn_message* why) {
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) return fail_on("make the folder", folder, why);
    const uint64_t fingerprint = fnv64(file->data, file->size);
    if (snprintf(out_path->text, PATH_MAX, "%s/%016" PRIx64 ".tosa", folder, fingerprint) >=
        PATH_MAX) {
        errno = ENAMETOOLONG;
        return fail_on("write in", folder, why);
    }
    tn_kit_atomic_file kept;
    tn_status status = tn_kit_atomic_open(out_path->text, &kept, why);
    if (status == TN_OK) {
        fwrite(file->data, 1, file->size, kept.stream);
        status = tn_kit_atomic_commit(&kept, why);
    }
    tn_kit_atomic_release(&kept);
    return status;
}
