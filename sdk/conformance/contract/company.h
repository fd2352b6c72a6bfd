/// Running a case in one graph with other nodes.
#ifndef TENON_CONFORMANCE_CONTRACT_COMPANY_H
#define TENON_CONFORMANCE_CONTRACT_COMPANY_H

#include "checks.h"
#include "variant.h"

/// A variant, and in what it differs from its original: "has another stride".
typedef struct sibling {
    draft* variant;
    const char* words;
} sibling;

/// Runs `original` in graphs with each of the siblings, whose variants it then destroys. One that
/// its op or the plugin does not take is passed over. A wrong value is put down to `kind`.
bool try_siblings(rig* owner, const draft* original, sibling* siblings, size_t count,
                  diagnosis kind, case_result* result);

/// Takes the failure of a graph around `original` into `result`. It is put down to `kind` and
/// `circumstances`, unless `original` fails alone too. Returns false.
bool blame_company(rig* owner, const draft* original, const case_result* failure, diagnosis kind,
                   const char* circumstances, case_result* result);

#endif
