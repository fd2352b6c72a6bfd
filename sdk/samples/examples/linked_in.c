/// A program with the core and a backend linked in, which loads no file.
#include <tenon/plugin.h>

#include "sum_model.h"

const tn_plugin* tn_plugin_entry_ref(void);

int main(void) {
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    tn_runtime* runtime = NULL;
    tn_context* context = NULL;
    tn_message why;
    tn_status status = tn_runtime_create(&options, &runtime, &why);
    if (status == TN_OK) status = tn_runtime_register_plugin(runtime, tn_plugin_entry_ref(), &why);
    if (status == TN_OK) status = open_sum(runtime, "ref", &context, &why);
    if (status == TN_OK) status = print_sum("linked in", context, &why);
    if (status != TN_OK) fprintf(stderr, "%s\n", why.text);
    tn_context_release(context);
    tn_runtime_release(runtime);
    return status != TN_OK;
}
