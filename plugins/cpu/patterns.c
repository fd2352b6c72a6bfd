#include "grouping.h"

/// Each pattern is tried over the whole partition before the next.
const cpu_pattern* const cpu_patterns[] = {
    NULL,
};
