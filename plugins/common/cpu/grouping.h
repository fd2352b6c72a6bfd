/// The grouping extension, which tries the patterns on a partition.
#ifndef TENON_CPU_GROUPING_H
#define TENON_CPU_GROUPING_H

#include <tenon/plugin.h>

extern const tn_grouping_extension cpu_grouping;

#endif
