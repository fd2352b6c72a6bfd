/// A backend that adds, and that goes wrong where the environment says: BRITTLE_FAULT is
/// "STAGE:HOW". With BRITTLE_CHATTY it logs its process id in each run, and then waits for as many
/// seconds as that variable gives, or until it is cancelled. With BRITTLE_RETRIES it logs that many
/// lines in each run, without a pause. It aborts if it is loaded into the process BRITTLE_SHUNS.
#include <signal.h>
#include <stdlib.h>
#include <tenon/kit.h>
#include <unistd.h>

static _Noreturn void hang(void) {
    for (;;) pause();
}

static void reach(const char* stage) {
    const char* fault = getenv("BRITTLE_FAULT");
    const size_t length = strlen(stage);
    if (!fault || strncmp(fault, stage, length) != 0 || fault[length] != ':') return;
    const char* how = fault + length + 1;
    if (strcmp(how, "crash") == 0) {
        // A sanitizer would turn the signal into an exit status.
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (strcmp(how, "abort") == 0) abort();
    if (strcmp(how, "exit") == 0) _exit(7);
    if (strcmp(how, "print") == 0) {
        puts("brittle is here");
        fflush(stdout);
        return;
    }
    if (strcmp(how, "fork") == 0) {
        // A driver's helper process.
        const pid_t helper = fork();
        if (helper == 0) hang();
        fprintf(stderr, "helper %d\n", helper);
        return;
    }
    if (strcmp(how, "scribble") == 0) {
        // Descriptors that are not its own, as after closing one twice.
        for (int fd = STDERR_FILENO + 1; fd < 16; fd++) dprintf(fd, "%64s", "stray");
        return;
    }
    fprintf(stderr, "hanging in process %d\n", getpid());
    hang();
}

__attribute__((constructor)) static void on_load(void) {
    const char* shunned = getenv("BRITTLE_SHUNS");
    if (shunned && strtol(shunned, NULL, 10) == getpid()) abort();
    reach("load");
}

static tn_status describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                                 tn_message* why) {
    (void)host;
    reach("describe");
    snprintf(out_info->name, sizeof out_info->name, "glass");
    return index ? tn_fail(why, TN_NOT_FOUND, "there is one") : TN_OK;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    reach("supports");
    if (node->binary->kind != TN_BINARY_ADD || !tn_same_shape(node->inputs[0], node->inputs[1])) {
        return tn_decline(why, "it only adds");
    }
    return tn_kit_require_type(node, TN_F32, why);
}

typedef struct adder {
    tn_kit_workload base;
    int64_t count;
} adder;

static void chat(const tn_host* host, const tn_execution* execution) {
    const char* seconds = getenv("BRITTLE_CHATTY");
    if (!seconds) return;
    char text[32];
    snprintf(text, sizeof text, "process %d", getpid());
    host->log(host, TN_LOG_DETAIL, text);
    for (double left = strtod(seconds, NULL); left > 0 && !tn_cancelled(execution); left -= 0.01) {
        usleep(10000);
    }
}

static void retry(const tn_host* host, const tn_execution* execution) {
    const char* lines = getenv("BRITTLE_RETRIES");
    for (long left = lines ? strtol(lines, NULL, 10) : 0; left && !tn_cancelled(execution);
         left--) {
        host->log(host, TN_LOG_DETAIL, "retrying");
    }
}

static tn_status execute(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    const adder* self = (const adder*)base;
    const float* a = execution->inputs[0]->data;
    const float* b = execution->inputs[1]->data;
    float* y = execution->outputs[0]->data;
    // What a run that ends here leaves behind must not get into the answer.
    memset(y, 0x7F, (size_t)self->count * sizeof *y);
    reach("run");
    chat(self->base.host, execution);
    retry(self->base.host, execution);
    if (tn_cancelled(execution)) return tn_fail(why, TN_CANCELLED, "cancelled");
    for (int64_t i = 0; i < self->count; i++) y[i] = a[i] + b[i];
    return TN_OK;
}

static void destroy(tn_workload* base) {
    reach("destroy");
    tn_kit_workload_destroy(base);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute, destroy};
    reach("compile");
    adder* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->count = tn_tensor_count(node->outputs[0]);
    *out_workload = &self->base.base;
    return TN_OK;
}

static const tn_kit_op ops[] = {{TN_OP_BINARY, supports, .create = create}};

TN_KIT_BACKEND(ops, .id = "brittle", .rank = 900, .describe_device = describe_device)
