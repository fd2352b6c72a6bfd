#include "contract.h"

const contract_check contract_checks[] = {{0}};

void contract_run(rig* owner, const test_case* test, case_result* result) {
    test->check->run(owner, result);
}
