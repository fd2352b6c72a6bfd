/// .npy, .npz and ONNX's .pb files: parsed, converted for an input of each type, and written.
#include <stdlib.h>
#include <tenon/build_ops.h>

#include "base/allocation.h"
#include "files/claims.h"
#include "files/format.h"
#include "files/npy.h"
#include "files/npz.h"
#include "files/tensor_proto.h"
#include "files/writing.h"
#include "target.h"

void fuzz_start(void) {
}

static void require_round_trip(const tn_tensor* tensor) {
    const char* path = fuzz_file(NULL, 0);
    tn_message why;
    file_contents file;
    stored_array again;
    FUZZ_REQUIRE(npy_write(path, tensor, &why) == TN_OK && files_commit(&why) == TN_OK);
    FUZZ_REQUIRE(file_read(path, &file, &why) == TN_OK);
    FUZZ_REQUIRE(npy_parse(&file, &again, &why) == TN_OK);
    FUZZ_REQUIRE(shape_fits(tensor, again.rank, again.dims));
    FUZZ_REQUIRE(memcmp(again.data, tensor->data, tn_tensor_bytes(tensor)) == 0);
    claims_release();
    free(again.data);
    free(file.data);
}

static void convert(const stored_array* array, tn_dtype dtype) {
    static const int64_t symbolic[TN_MAX_RANK] = {-1, -1, -1, -1, -1, -1, -1, -1};
    tn_tensor tensor = tn_tensor_of(dtype, array->rank, symbolic);
    tn_message why = {""};
    if (array_to_input(array, "array", tn_symbols_at(NULL, 0), &tensor, &why) == TN_OK) {
        require_round_trip(&tensor);
    } else {
        FUZZ_REQUIRE(why.text[0]);
    }
    free((void*)tensor.data);
}

static void try_array(tn_status status, stored_array* array, tn_message* why) {
    if (fuzz_succeeded(status, why)) {
        for (tn_dtype dtype = TN_F32; tn_dtype_size(dtype); dtype++) convert(array, dtype);
    }
    free(array->data);
}

static void try_archive(const file_contents* file, tn_message* why) {
    npz_archive archive;
    const bool opened = fuzz_succeeded(npz_open(file, &archive, why), why);
    for (size_t i = 0; opened && i < archive.count; i++) {
        stored_array array;
        try_array(npz_read(&archive, &archive.entries[i], "entry", &array, why), &array, why);
    }
    npz_close(&archive);
}

void fuzz_try(const uint8_t* data, size_t size) {
    const file_contents file = {"array", memcpy(allocate(size + 1, 1), data, size), size};
    const format_kind format = format_of(&file);
    tn_message why = {""};
    stored_array array;
    if (format == FORMAT_ZIP) {
        try_archive(&file, &why);
    } else {
        try_array((format == FORMAT_NPY ? npy_parse : tensor_proto_parse)(&file, &array, &why),
                  &array, &why);
    }
    free(file.data);
}
