/// Compiles an addition for the backend "frozen" alone. The exit status is the `tn_status`.
/// Usage: later_field PLUGIN.so none|descriptor|node|tensor
///
/// The named struct gets a field set that lies past what ABI 1.0 has, and that a source may set.
#include <tenon/tenon.h>

static const char* grown;

static void emit(tn_source* source, tn_builder* builder) {
    (void)source;
    const tn_tensor* x = builder->input(builder, 0);
    tn_tensor value = *x;
    value.data = &(const float){1};
    ((char*)(&value.layout + 1))[0] = strcmp(grown, "tensor") == 0;
    const tn_tensor* inputs[] = {x, builder->constant(builder, &value, false)};
    const uint32_t desc[4] = {sizeof desc, TN_BINARY_ADD, strcmp(grown, "descriptor") == 0};
    tn_node node = tn_node_of(TN_OP_BINARY, desc, 2, inputs);
    ((char*)(&node.multiplier_count + 1))[0] = strcmp(grown, "node") == 0;
    builder->output(builder, 0, tn_build_node(builder, &node, NULL));
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    grown = argv[2];
    static const tn_tensor one = {sizeof one, TN_F32, 1, .dims = {1}};
    static const tn_tensor* const operands[] = {&one};
    static tn_source source = {sizeof source, 1, 1, 0, operands, operands, NULL, emit};
    const tn_runtime_options places = {sizeof places, TN_RUNTIME_NO_DISCOVERY,
                                       (const char* const*)argv + 1, 1};
    const tn_compile_options options = {sizeof options, TN_COMPILE_STRICT, .backends = "frozen"};
    tn_runtime* runtime = NULL;
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    tn_message why;
    tn_status status = tn_runtime_create(&places, &runtime, &why);
    if (status == TN_OK) status = tn_model_create(runtime, &source, &model, &why);
    if (status == TN_OK) status = tn_compile(model, &options, &compiled, &why);
    puts(status == TN_OK ? "compiled" : why.text);
    tn_compiled_release(compiled);
    tn_model_release(model);
    tn_runtime_release(runtime);
    return status;
}
