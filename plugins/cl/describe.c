/// What an OpenCL device is, and what it can do.
#include <stdlib.h>

#include "driver.h"

/// A property that the device does not give stays 0.
#define PROPERTY(type, id, name) (*(type*)property((id), (name), &(type){0}, sizeof(type)))

static void* property(cl_device_id id, cl_device_info name, void* value, size_t size) {
    clGetDeviceInfo(id, name, size, value, NULL);
    return value;
}

/// The caller frees it. NULL on failure.
static char* text_property(cl_device_id id, cl_device_info name) {
    size_t size = 0;
    clGetDeviceInfo(id, name, 0, NULL, &size);
    char* text = calloc(size + 1, 1);
    return text ? property(id, name, text, size) : NULL;
}

static bool has_extension(const char* list, const char* name) {
    const size_t length = strlen(name);
    for (const char* at = strstr(list, name); at; at = strstr(at + length, name)) {
        if (at[length] == ' ' || at[length] == '\0') return true;
    }
    return false;
}

static uint32_t at_most(uint64_t value, uint32_t limit) {
    return value < limit ? (uint32_t)value : limit;
}

static gpu_limits limits_of(cl_device_id id) {
    size_t sizes[16] = {0};
    property(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes, sizeof sizes);
    return (gpu_limits){
        .most_local = {at_most(sizes[0], INT32_MAX), at_most(sizes[1], INT32_MAX),
                       at_most(sizes[2], INT32_MAX)},
        .most_items = at_most(PROPERTY(size_t, id, CL_DEVICE_MAX_WORK_GROUP_SIZE), INT32_MAX),
        .shared_bytes = at_most(PROPERTY(cl_ulong, id, CL_DEVICE_LOCAL_MEM_SIZE), INT32_MAX),
        .most_lanes = 16,
        .units = PROPERTY(cl_uint, id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .most_range = at_most(PROPERTY(cl_ulong, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), INT32_MAX),
        .native_lanes = PROPERTY(cl_uint, id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
    };
}

enum { NAME, VERSION, DRIVER, PROFILE, EXTENSIONS, TEXTS };

static tn_status check_usable(cl_device_id id, char* const texts[TEXTS], tn_message* why) {
    const char* lack = NULL;
    if (!strncmp(texts[VERSION], "OpenCL 1.0", 10) || !strncmp(texts[VERSION], "OpenCL 1.1", 10)) {
        lack = "is older than OpenCL 1.2";
    } else if (!PROPERTY(cl_bool, id, CL_DEVICE_AVAILABLE)) {
        lack = "is not available";
    } else if (!PROPERTY(cl_bool, id, CL_DEVICE_COMPILER_AVAILABLE)) {
        lack = "has no compiler";
    } else if (!PROPERTY(cl_bool, id, CL_DEVICE_ENDIAN_LITTLE)) {
        lack = "is big-endian";
    }
    return lack ? tn_decline(why, "the OpenCL device %s %s", texts[NAME], lack) : TN_OK;
}

static uint32_t features_of(char* const texts[TEXTS]) {
    const char* extensions = texts[EXTENSIONS];
    uint32_t features = 0;
    if (has_extension(extensions, "cl_khr_fp16")) features |= GPU_HALF;
    if (has_extension(extensions, "cl_arm_integer_dot_product_int8")) features |= GPU_DOT;
    if (!strcmp(texts[PROFILE], "FULL_PROFILE") || has_extension(extensions, "cles_khr_int64")) {
        features |= GPU_INT64;
    }
    return features;
}

static void fill(ocl_adapter* adapter, char* const texts[TEXTS]) {
    cl_device_id id = adapter->id;
    gpu_device* device = &adapter->description;
    const bool is_cpu = (PROPERTY(cl_device_type, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
    device->info = (tn_device_info){sizeof device->info, is_cpu ? TN_DEVICE_SOFTWARE : 0};
    snprintf(device->info.name, sizeof device->info.name, "%s", texts[NAME]);
    snprintf(device->info.driver, sizeof device->info.driver, "%s, %s", texts[DRIVER],
             texts[VERSION]);
    device->family = gpu_family_of_vendor(PROPERTY(cl_uint, id, CL_DEVICE_VENDOR_ID));
    // These two do not give a PCI vendor id.
    if (strstr(texts[NAME], "Mali") || strstr(texts[NAME], "Immortalis")) device->family = GPU_MALI;
    if (strstr(texts[NAME], "Adreno")) device->family = GPU_ADRENO;
    if (is_cpu) device->family = GPU_CPU_VECTOR;
    device->features = features_of(texts);
    // Mali's driver copies imported memory, which here is the whole arena.
    device->unified =
        PROPERTY(cl_bool, id, CL_DEVICE_HOST_UNIFIED_MEMORY) && device->family != GPU_MALI;
    device->limits = limits_of(id);
    const cl_device_fp_config floats =
        PROPERTY(cl_device_fp_config, id, CL_DEVICE_SINGLE_FP_CONFIG);
    adapter->divides_exactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    adapter->has_fma = (floats & CL_FP_FMA) != 0;
}

tn_status ocl_describe(ocl_adapter* adapter, tn_message* why) {
    static const cl_device_info names[TEXTS] = {CL_DEVICE_NAME, CL_DEVICE_VERSION,
                                                CL_DRIVER_VERSION, CL_DEVICE_PROFILE,
                                                CL_DEVICE_EXTENSIONS};
    char* texts[TEXTS];
    bool has_all = true;
    for (int i = 0; i < TEXTS; i++) {
        texts[i] = text_property(adapter->id, names[i]);
        has_all = has_all && texts[i];
    }
    const tn_status status = has_all ? check_usable(adapter->id, texts, why)
                                     : tn_fail(why, TN_NO_MEMORY, "out of memory");
    if (has_all && status == TN_OK) fill(adapter, texts);
    for (int i = 0; i < TEXTS; i++) free(texts[i]);
    return status;
}
