/// The checks of the plugin contract: all that a backend promises beside right numbers.
#ifndef TENON_CONFORMANCE_CONTRACT_H
#define TENON_CONFORMANCE_CONTRACT_H

#include "../rig.h"

/// A check has one of the two functions. It starts as passed, and may fail or omit itself.
typedef struct contract_check {
    const char* name;
    void (*run)(rig* owner, case_result* result);
    /// Makes a case for each layer, and is called with some cases of it that the plugin takes.
    void (*run_on_sample)(rig* owner, const test_case* sample, case_result* result);
    bool prefers_large;  ///< Its samples are the large cases, where the plugin takes those.
} contract_check;

/// Ends with a row of zeros.
extern const contract_check contract_checks[];

void contract_run(rig* owner, const test_case* test, case_result* result);

#endif
