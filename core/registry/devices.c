/// Listing the devices of a loaded backend.
#include <string.h>

#include "base/sized.h"
#include "registry/host.h"
#include "registry/isolation.h"

tn_status tn_runtime_device(tn_runtime* runtime, const char* id, uint32_t index,
                            tn_device_info* out_info, tn_message* why) {
    tn_message unheard;
    if (!why) why = &unheard;
    if (!out_info->struct_size)
        return tn_fail(why, TN_INVALID, "set the struct_size of out_info first");
    tn_modules modules;
    TN_TRY(tn_registry_snapshot(runtime, &modules, why));
    tn_runtime_host host = tn_runtime_host_of(runtime);
    tn_module* module = NULL;
    tn_device_info info;
    tn_status status = tn_modules_find_backend(&modules, id, strlen(id), &module, why);
    tn_module* usable = NULL;
    if (status == TN_OK) status = tn_usable_module(runtime, module, &usable, why);
    if (status == TN_OK) status = tn_module_describe_device(usable, &host.host, index, &info, why);
    if (status == TN_OK) tn_copy_out(out_info, &info, sizeof info);
    tn_module_release(usable);
    tn_modules_release(&modules);
    return status;
}
