/// The numeric cases. Each family is spelt out by type, number, edge and series, into names such as
/// "convolution2d/qi8_dilated_3".
#ifndef TENON_CONFORMANCE_FAMILIES_H
#define TENON_CONFORMANCE_FAMILIES_H

#include "case.h"

/// Appends the numeric cases of the catalogue's level.
void families_spell_out(catalogue* list);

/// The first layer after `previous` in alphabetical order; NULL if there is none.
const char* next_layer(const char* previous);

#endif
