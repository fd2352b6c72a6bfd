/// bench_first_run [OPTION]... MODEL
///
/// Prints the CPU seconds from a model's file to the end of its first run, the KiB by which that
/// raises the process's peak, and the CPU seconds of the next run. The options are those of
/// tests/system/stress/support/session.h.
#include <stdlib.h>
#include <time.h>

#include "resources.h"
#include "session.h"

int main(int argc, char** argv) {
    settings chosen;
    settings_parse(&chosen, argc, argv);
    session s = {&chosen, chosen.models[0]};
    session_require(&s, tn_runtime_create(&chosen.runtime, &s.runtime, &s.why));
    const long peak_before = peak_resident_kib();
    const clock_t start = clock();
    sample first = session_sample(&s, 1);
    const clock_t after_first = clock();
    session_check(&s, &first);
    const clock_t after_second = clock();
    printf("%f %ld %f\n", (double)(after_first - start) / CLOCKS_PER_SEC,
           peak_resident_kib() - peak_before,
           (double)(after_second - after_first) / CLOCKS_PER_SEC);
    sample_release(&first);
    session_close(&s);
    tn_runtime_release(s.runtime);
    return EXIT_SUCCESS;
}
