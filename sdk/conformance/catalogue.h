/// The list of cases: the numeric ones, and the checks of the contract.
#ifndef TENON_CONFORMANCE_CATALOGUE_H
#define TENON_CONFORMANCE_CATALOGUE_H

#include "case.h"
#include "settings.h"

/// The caller frees `cases`.
tn_status catalogue_create(conform_level level, catalogue* out_catalogue, tn_message* why);

/// The cases that `settings` asks for: its reproducer, or else those of its level. The caller
/// frees `cases`.
tn_status catalogue_for(const conform_settings* settings, catalogue* out_catalogue,
                        tn_message* why);

#endif
