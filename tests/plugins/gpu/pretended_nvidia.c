/// Preloaded, it makes each Vulkan device seem to be a discrete GPU of NVIDIA's.
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

/// How VkPhysicalDeviceProperties starts.
typedef struct properties {
    uint32_t api_version, driver_version, vendor, device, type;
} properties;

void vkGetPhysicalDeviceProperties(void* device, properties* out_properties);

void vkGetPhysicalDeviceProperties(void* device, properties* out_properties) {
    enum { NVIDIA = 0x10DE, DISCRETE_GPU = 2 };
    // The plugin opened the loader privately, so RTLD_NEXT would not find it.
    void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
    void (*describe)(void*, properties*) = NULL;
    *(void**)&describe = dlsym(loader, __func__);
    describe(device, out_properties);
    dlclose(loader);
    out_properties->vendor = NVIDIA;
    out_properties->type = DISCRETE_GPU;
}
