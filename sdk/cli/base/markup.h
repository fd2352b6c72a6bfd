/// Text inside XML and HTML.
#ifndef TENON_CLI_BASE_MARKUP_H
#define TENON_CLI_BASE_MARKUP_H

#include <stdio.h>

/// Writes any bytes as text or an attribute's value. What XML cannot hold becomes U+FFFD, as does
/// every control character on a terminal.
void print_markup(const char* text, FILE* stream);

#endif
