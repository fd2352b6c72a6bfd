/// Replaces a backend in a running program. `reload PLUGIN.so` runs a sum on the plugin, unloads
/// it, and waits for a line while the file is rebuilt. The old model keeps the old code.
#include "sum_model.h"

/// Loads the plugin, compiles the model for it, and unloads it again while the model lives.
static tn_status open_on(tn_runtime* runtime, const char* path, tn_context** out_context,
                         tn_message* why) {
    const char* id = NULL;
    TN_TRY(tn_runtime_load_plugin(runtime, path, &id, why));
    TN_TRY(open_sum(runtime, id, out_context, why));
    return tn_runtime_unload_plugin(runtime, id, why);
}

static tn_status reload(tn_runtime* runtime, const char* path, tn_context* contexts[2],
                        tn_message* why) {
    TN_TRY(open_on(runtime, path, &contexts[0], why));
    TN_TRY(print_sum("first build", contexts[0], why));
    puts("Rebuild the plugin, then press Enter.");
    fflush(stdout);
    getchar();
    TN_TRY(open_on(runtime, path, &contexts[1], why));
    TN_TRY(print_sum("second build", contexts[1], why));
    return print_sum("first build", contexts[0], why);
}

int main(int argc, char** argv) {
    tn_runtime* runtime = NULL;
    tn_context* contexts[2] = {NULL};
    tn_message why = {"usage: reload PLUGIN.so"};
    tn_status status = argc == 2 ? tn_runtime_create(NULL, &runtime, &why) : TN_INVALID;
    if (status == TN_OK) status = reload(runtime, argv[1], contexts, &why);
    if (status != TN_OK) fprintf(stderr, "%s\n", why.text);
    tn_context_release(contexts[0]);
    tn_context_release(contexts[1]);
    tn_runtime_release(runtime);
    return status != TN_OK;
}
