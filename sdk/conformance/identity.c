#include "identity.h"

#include <common/fnv.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <store/sha256.h>
#include <sys/utsname.h>

#include "rig.h"

#define SET_TEXT(field, text) snprintf(field, sizeof(field), "%s", (text) ? (text) : "")

static tn_status hash_file(const char* path, char* out_hex, tn_message* why) {
    FILE* file = fopen(path, "rbe");
    tn_sha256 hash = tn_sha256_start();
    char block[1 << 14];
    while (file && !feof(file) && !ferror(file))
        tn_sha256_add(&hash, block, fread(block, 1, sizeof block, file));
    const int error = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (error) return tn_fail(why, TN_IO_ERROR, "cannot read %s: %s.", path, strerror(error));
    const tn_digest digest = tn_sha256_finish(&hash);
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        snprintf(out_hex + 2 * i, 3, "%02x", digest.bytes[i]);
    return TN_OK;
}

static void describe_plugin(const rig* owner, plugin_identity* identity) {
    const tn_plugin* plugin = NULL;
    void* library = rig_open_library(owner, &plugin);
    identity->abi_major = plugin->abi_major;
    identity->abi_minor = plugin->abi_minor;
    if (plugin->struct_size >= offsetof(tn_plugin, version) + sizeof plugin->version)
        SET_TEXT(identity->version, plugin->version);
    dlclose(library);
    // The plugin under test is the first of its runtime.
    const tn_plugin_info* info = tn_runtime_plugin(owner->runtime, 0);
    SET_TEXT(identity->id, info->id);
    SET_TEXT(identity->description, info->description);
    memcpy(identity->precisions, info->precisions, sizeof identity->precisions);
    char* path = realpath(owner->plugin.path, NULL);
    SET_TEXT(identity->path, path);
    free(path);
}

/// As `tn_compile_options.device` chooses.
static bool is_chosen(const tn_device_info* device, uint32_t index, const char* selector) {
    if (!selector) return true;
    char* end = NULL;
    const unsigned long number = strtoul(selector, &end, 10);
    return end != selector && !*end ? number == index : strcasestr(device->name, selector) != NULL;
}

/// A device that only the user's options make available is not listed, and stays without a name.
static void describe_device(const rig* owner, plugin_identity* identity) {
    tn_device_info device = {.struct_size = sizeof device};
    for (uint32_t index = 0;
         tn_runtime_device(owner->runtime, owner->plugin.id, index, &device, NULL) == TN_OK;
         index++) {
        if (!is_chosen(&device, index, owner->settings->device)) continue;
        identity->device_flags = device.flags;
        memcpy(identity->device, device.name, sizeof identity->device);
        memcpy(identity->driver, device.driver, sizeof identity->driver);
        return;
    }
}

static tn_status describe_machine(const rig* owner, plugin_identity* identity, tn_message* why) {
    struct utsname system = {0};
    uname(&system);
    snprintf(identity->machine, sizeof identity->machine, "%s", system.machine);
    snprintf(identity->system, sizeof identity->system, "%s %s", system.sysname, system.release);
    tn_threads* threads = NULL;
    TN_TRY(tn_threads_create(NULL, owner->settings->threads, &threads, why));
    identity->threads = threads->count;
    tn_threads_release(threads);
    return TN_OK;
}

tn_status identity_gather(const rig* owner, plugin_identity* out_identity, tn_message* why) {
    *out_identity = (plugin_identity){.catalogue_hash = catalogue_hash(owner->cases),
                                      .flags = owner->plugin.flags,
                                      .known_minor = owner->known_minor};
    memcpy(out_identity->cpu_id, owner->cpu.id, sizeof out_identity->cpu_id);
    describe_plugin(owner, out_identity);
    describe_device(owner, out_identity);
    TN_TRY(describe_machine(owner, out_identity, why));
    return hash_file(owner->plugin.path, out_identity->sha256, why);
}

void identity_terminate(plugin_identity* identity) {
#define TERMINATE(field) identity->field[sizeof identity->field - 1] = '\0'
    TERMINATE(id);
    TERMINATE(version);
    TERMINATE(description);
    TERMINATE(path);
    TERMINATE(sha256);
    TERMINATE(device);
    TERMINATE(driver);
    TERMINATE(machine);
    TERMINATE(system);
    TERMINATE(cpu_id);
#undef TERMINATE
}

uint64_t catalogue_hash(const catalogue* cases) {
    uint64_t hash = 0;
    for (size_t i = 0; i < cases->count; i++)
        hash = hash * 31 + fnv64(cases->cases[i].name, strlen(cases->cases[i].name));
    return hash;
}
