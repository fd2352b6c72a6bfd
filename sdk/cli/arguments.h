/// Options, declared once for both parsing and `--help`.
#ifndef TENON_CLI_ARGUMENTS_H
#define TENON_CLI_ARGUMENTS_H

#include <tenon/status.h>

#define EXIT_USAGE 2

/// The values of a repeatable option. The parser owns `items`.
typedef struct text_list {
    const char** items;
    uint32_t count;
} text_list;

/// One option. Exactly one of its destinations is set, and is written only if it is given.
typedef struct cli_option {
    const char* name;   ///< Without the dashes.
    const char* value;  ///< What the help calls its value; NULL for a flag.
    const char* help;
    char letter;  ///< Its short form, or 0.
    bool* flag;
    const char** text;
    text_list* list;
    uint32_t* count;  ///< A whole number from 1 up.
    size_t* bytes;    ///< The same, which may end in K, M or G.
} cli_option;

typedef struct cli_parser {
    const char* command;
    const char* synopsis;
    const char* summary;
    int argc;
    char** argv;
    cli_option* options;
    size_t option_count;
    const char** list_storage;
    size_t given_count;  ///< How many options `parser_run` took, repeats included.
    char** operands;     ///< What is left after `parser_run` has taken the options; ends with NULL.
    int operand_count;
} cli_parser;

/// Copies `count` options into the parser. The help lists them in this order.
void parser_add(cli_parser* parser, const cli_option* options, size_t count);

/// Adds `--json`.
void parser_add_json(cli_parser* parser, bool* json);

/// Parses the arguments. It ends the process after `--help`, and on wrong usage.
void parser_run(cli_parser* parser, int min_operands, int max_operands);

/// Reports wrong usage, and ends the process with `EXIT_USAGE`.
TN_PRINTF(2) _Noreturn void usage_error(const cli_parser* parser, const char* format, ...);

void parser_release(cli_parser* parser);

#endif
