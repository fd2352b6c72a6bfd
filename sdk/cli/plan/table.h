/// A compute plan as a table.
#ifndef TENON_CLI_PLAN_TABLE_H
#define TENON_CLI_PLAN_TABLE_H

#include "plan/document.h"

/// Prints each node with its backend and the reasons of those that declined it, then the summary.
void plan_table_print(json_t* document);

#endif
