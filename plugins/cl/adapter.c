#include "adapter.h"

#include <CL/cl_ext.h>
#include <common/fnv.h>
#include <stdlib.h>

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

static char* platform_version(cl_platform_id platform) {
    size_t size = 0;
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, 0, NULL, &size);
    char* text = calloc(size + 1, 1);
    if (text) clGetPlatformInfo(platform, CL_PLATFORM_VERSION, size, text, NULL);
    return text;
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

/// Without these, f32 in the embedded profile and f16 in any may round toward zero, and have no
/// infinity or NaN.
static bool has_usual_floats(cl_device_id id, cl_device_info precision) {
    const cl_device_fp_config usual = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    return (PROPERTY(cl_device_fp_config, id, precision) & usual) == usual;
}

enum { NAME, VERSION, DRIVER, PROFILE, EXTENSIONS, PLATFORM, TEXTS };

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
    } else if (!has_usual_floats(id, CL_DEVICE_SINGLE_FP_CONFIG)) {
        lack = "does not round floats to nearest, or has no infinity";
    }
    return lack ? tn_decline(why, "the OpenCL device %s %s", texts[NAME], lack) : TN_OK;
}

/// NVIDIA's own driver has no extension for subgroups, but takes PTX in `asm`. dp4a needs compute
/// capability 6.1, and every driver with OpenCL 3.0 knows shfl.sync.
static bool takes_ptx(const ocl_adapter* adapter, char* const texts[TEXTS]) {
    if (adapter->version < 3 || !strstr(texts[VERSION], " CUDA") ||
        !has_extension(texts[EXTENSIONS], "cl_nv_device_attribute_query")) {
        return false;
    }
    const cl_uint major = PROPERTY(cl_uint, adapter->id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    const cl_uint minor = PROPERTY(cl_uint, adapter->id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    return 10 * major + minor >= 61 && PROPERTY(cl_uint, adapter->id, CL_DEVICE_WARP_SIZE_NV) == 32;
}

static ocl_spelling dot_of(const ocl_adapter* adapter, char* const texts[TEXTS]) {
    if (takes_ptx(adapter, texts)) return OCL_PTX;
    if (has_extension(texts[EXTENSIONS], "cl_arm_integer_dot_product_int8")) return OCL_ARM;
    return has_extension(texts[EXTENSIONS], "cl_khr_integer_dot_product") ? OCL_KHRONOS
                                                                          : OCL_ABSENT;
}

static ocl_spelling subgroups_of(const ocl_adapter* adapter, char* const texts[TEXTS]) {
    // CL_DEVICE_MAX_NUM_SUB_GROUPS. OpenCL 3.0 may have subgroups without the extension.
    const cl_device_info most_subgroups = 0x105C;
    if (takes_ptx(adapter, texts)) return OCL_PTX;
    if (has_extension(texts[EXTENSIONS], "cl_intel_subgroups")) return OCL_INTEL;
    const bool is_extension =
        adapter->version >= 2 && has_extension(texts[EXTENSIONS], "cl_khr_subgroups");
    const bool is_core = adapter->version >= 3 && PROPERTY(cl_uint, adapter->id, most_subgroups);
    return is_extension || is_core ? OCL_KHRONOS : OCL_ABSENT;
}

static uint32_t features_of(const ocl_adapter* adapter, char* const texts[TEXTS]) {
    cl_device_id id = adapter->id;
    const char* extensions = texts[EXTENSIONS];
    uint32_t features = 0;
    if (has_extension(extensions, "cl_khr_fp16") &&
        has_usual_floats(id, CL_DEVICE_HALF_FP_CONFIG)) {
        features |= GPU_HALF;
    }
    if (adapter->dot) features |= GPU_DOT;
    if (adapter->subgroups) features |= GPU_SUBGROUPS;
    if (!strcmp(texts[PROFILE], "FULL_PROFILE") || has_extension(extensions, "cles_khr_int64")) {
        features |= GPU_INT64;
    }
    return features;
}

static gpu_family family_of(cl_device_id id, const char* name) {
    // Intel's emulator of an FPGA runs on the CPU, and calls itself an accelerator.
    if ((PROPERTY(cl_device_type, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) ||
        strstr(name, "Emulation Device")) {
        return GPU_CPU_VECTOR;
    }
    // These two do not give a PCI vendor id.
    if (strstr(name, "Mali") || strstr(name, "Immortalis")) return GPU_MALI;
    if (strstr(name, "Adreno")) return GPU_ADRENO;
    return gpu_family_of_vendor(PROPERTY(cl_uint, id, CL_DEVICE_VENDOR_ID));
}

/// Tuning rows go by the name. Most Adrenos have the same one, and their model in their version.
static void write_name(char* const texts[TEXTS], tn_device_info* info) {
    static const char make[] = "Adreno(TM)";
    const char* in_name = strstr(texts[NAME], make);
    const char* in_version = strstr(texts[VERSION], make);
    const bool lacks_model = in_name && in_version && strcmp(in_name, make) == 0;
    snprintf(info->name, sizeof info->name, "%s%s", texts[NAME],
             lacks_model ? in_version + strlen(make) : "");
}

/// Cached binaries go by the driver. Its versions may be too long to spell, and Adreno's ends in
/// that of the compiler, so a hash covers them all.
static void write_driver(char* const texts[TEXTS], tn_device_info* info) {
    const char* const versions[] = {texts[DRIVER], texts[VERSION], texts[PLATFORM]};
    uint32_t hash = FNV32_START;
    for (size_t i = 0; i < TN_COUNT(versions); i++) {
        for (const char* at = versions[i]; *at; at++)
            hash = fnv32_add_word(hash, (unsigned char)*at);
    }
    snprintf(info->driver, sizeof info->driver, "%.48s, %.64s (%08x)", texts[DRIVER],
             texts[VERSION], hash);
}

static void fill(ocl_adapter* adapter, char* const texts[TEXTS]) {
    cl_device_id id = adapter->id;
    gpu_device* device = &adapter->description;
    device->family = family_of(id, texts[NAME]);
    device->info =
        (tn_device_info){sizeof device->info, gpu_is_cpu(device) ? TN_DEVICE_SOFTWARE : 0};
    write_name(texts, &device->info);
    write_driver(texts, &device->info);
    // The text is "OpenCL MAJOR.MINOR", and then the vendor's.
    adapter->version = (int)strtol(texts[VERSION] + strcspn(texts[VERSION], " "), NULL, 10);
    adapter->dot = dot_of(adapter, texts);
    adapter->subgroups = subgroups_of(adapter, texts);
    device->features = features_of(adapter, texts);
    adapter->is_discrete = !PROPERTY(cl_bool, id, CL_DEVICE_HOST_UNIFIED_MEMORY);
    // Without their makers' extensions these two copy imported memory, which is the whole arena.
    device->unified =
        !adapter->is_discrete && device->family != GPU_MALI && device->family != GPU_ADRENO;
    device->limits = limits_of(id);
    // NVIDIA's compiler keeps a few bytes for itself, and fails on a kernel that needs them all.
    if (device->family == GPU_NVIDIA) device->limits.shared_bytes -= 64;
    const cl_device_fp_config floats =
        PROPERTY(cl_device_fp_config, id, CL_DEVICE_SINGLE_FP_CONFIG);
    adapter->divides_exactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    adapter->has_fma = (floats & CL_FP_FMA) != 0;
    adapter->argument_bytes = PROPERTY(size_t, id, CL_DEVICE_MAX_PARAMETER_SIZE);
}

tn_status ocl_describe(ocl_adapter* adapter, tn_message* why) {
    static const cl_device_info names[PLATFORM] = {CL_DEVICE_NAME, CL_DEVICE_VERSION,
                                                   CL_DRIVER_VERSION, CL_DEVICE_PROFILE,
                                                   CL_DEVICE_EXTENSIONS};
    char* texts[TEXTS];
    bool has_all = true;
    for (int i = 0; i < TEXTS; i++) {
        texts[i] = i == PLATFORM ? platform_version(adapter->platform)
                                 : text_property(adapter->id, names[i]);
        has_all = has_all && texts[i];
    }
    const tn_status status = has_all ? check_usable(adapter->id, texts, why)
                                     : tn_fail(why, TN_NO_MEMORY, "out of memory");
    if (has_all && status == TN_OK) fill(adapter, texts);
    for (int i = 0; i < TEXTS; i++) free(texts[i]);
    return status;
}

tn_status ocl_connect(ocl_adapter* adapter, tn_message* why) {
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)adapter->platform, 0};
    cl_int error = CL_SUCCESS;
    pthread_mutex_lock(&adapter->lock);
    if (!adapter->context) {
        adapter->context = clCreateContext(properties, 1, &adapter->id, NULL, NULL, &error);
    }
    pthread_mutex_unlock(&adapter->lock);
    return ocl_check(error, "create a context", why);
}
