#include "driver.h"

#include <stdlib.h>

enum { MOST_DEVICES = 32 };

struct vulkan_driver {
    VkInstance instance;
    uint32_t count;
    vulkan_physical physical[MOST_DEVICES];
    pthread_mutex_t lock;
    vulkan_shared* shared[MOST_DEVICES];
};

static int preference(const vulkan_physical* physical) {
    switch (physical->properties.deviceType) {
        case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 3;
        case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 2;
        case VK_PHYSICAL_DEVICE_TYPE_CPU: return 0;
        default: return 1;
    }
}

static void insert(vulkan_driver* driver, const vulkan_physical* physical) {
    uint32_t place = driver->count++;
    for (; place > 0 && preference(&driver->physical[place - 1]) < preference(physical); place--) {
        driver->physical[place] = driver->physical[place - 1];
    }
    driver->physical[place] = *physical;
}

static tn_status find_devices(vulkan_driver* driver, tn_message* why) {
    VkPhysicalDevice handles[MOST_DEVICES];
    uint32_t count = MOST_DEVICES;
    const VkResult result = vkEnumeratePhysicalDevices(driver->instance, &count, handles);
    // This is the loader's answer when it has drivers, and none of them has a device.
    if (result == VK_ERROR_INITIALIZATION_FAILED || (result == VK_SUCCESS && count == 0)) {
        return tn_fail(why, TN_NOT_FOUND,
                       "no Vulkan driver has a device here; install the GPU's driver, or "
                       "mesa-vulkan-drivers");
    }
    if (result != VK_INCOMPLETE) TN_TRY(vulkan_status(result, "list devices", why));
    for (uint32_t i = 0; i < count; i++) {
        vulkan_physical physical;
        const tn_status status =
            vulkan_physical_query(driver->instance, handles[i], &physical, why);
        if (status == TN_NO_MEMORY) return status;
        if (status == TN_OK) insert(driver, &physical);
    }
    return driver->count > 0 ? TN_OK : TN_NOT_FOUND;
}

tn_status vulkan_start_driver(void** out_driver, tn_message* why) {
    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pEngineName = "Tenon",
                                           .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    VkInstance instance;
    TN_TRY(vulkan_status(vkCreateInstance(&info, NULL, &instance), "start Vulkan", why));
    vulkan_driver* driver = calloc(1, sizeof *driver);
    if (!driver) {
        vkDestroyInstance(instance, NULL);
        return vulkan_no_host_memory(why);
    }
    driver->instance = instance;
    driver->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    const tn_status status = find_devices(driver, why);
    if (status != TN_OK) {
        vulkan_stop_driver(driver);
        return status;
    }
    *out_driver = driver;
    return TN_OK;
}

void vulkan_stop_driver(void* opaque) {
    vulkan_driver* driver = opaque;
    for (uint32_t i = 0; i < driver->count; i++) vulkan_shared_release(driver->shared[i]);
    vkDestroyInstance(driver->instance, NULL);
    free(driver);
}

tn_status vulkan_driver_physical(const vulkan_driver* driver, uint32_t index,
                                 const vulkan_physical** out_physical, tn_message* why) {
    if (index >= driver->count) {
        tn_fail(why, TN_NOT_FOUND, "there is no Vulkan device %u; `tenon backends` lists them",
                index);
        return TN_NOT_FOUND;
    }
    *out_physical = &driver->physical[index];
    return TN_OK;
}

tn_status vulkan_driver_shared(vulkan_driver* driver, uint32_t index, vulkan_shared** out_shared,
                               tn_message* why) {
    const vulkan_physical* physical;
    TN_TRY(vulkan_driver_physical(driver, index, &physical, why));
    vulkan_shared** kept = &driver->shared[index];
    pthread_mutex_lock(&driver->lock);
    if (*kept && (*kept)->logical.is_lost) {
        vulkan_shared_release(*kept);
        *kept = NULL;
    }
    const tn_status status = *kept ? TN_OK : vulkan_shared_create(physical, kept, why);
    if (*kept) (*kept)->references++;
    *out_shared = *kept;
    pthread_mutex_unlock(&driver->lock);
    return status;
}
