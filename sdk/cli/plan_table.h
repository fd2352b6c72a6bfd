/// A compute plan as a table.
#ifndef TENON_CLI_PLAN_TABLE_H
#define TENON_CLI_PLAN_TABLE_H

#include <tenon/plan.h>

/// Prints each node with its backend and the reasons of those that declined it, then the totals.
void plan_table_print(const tn_plan* plan, FILE* stream);

#endif
