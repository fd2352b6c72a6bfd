#include "arguments.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "base/report.h"

/// getopt_long reports an option without a letter as this plus its index.
enum { FIRST_LONG_CODE = 256 };

void parser_add(cli_parser* parser, const cli_option* options, size_t count) {
    parser->options = reallocate(parser->options, parser->option_count + count, sizeof *options);
    memcpy(parser->options + parser->option_count, options, count * sizeof *options);
    parser->option_count += count;
}

void parser_add_json(cli_parser* parser, bool* json) {
    const cli_option option = {"json", NULL, "Print the result as JSON", .flag = json};
    parser_add(parser, &option, 1);
}

void usage_error(const cli_parser* parser, const char* format, ...) {
    tn_message why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    notice("%s. See `tenon %s --help`.", why.text, parser->command);
    exit(EXIT_USAGE);
}

static void print_help(const cli_parser* parser) {
    printf("Usage: tenon %s %s%s[OPTIONS]\n\n%s.\n", parser->command, parser->synopsis,
           *parser->synopsis ? " " : "", parser->summary);
    if (strstr(parser->synopsis, "MODEL")) {
        puts("MODEL is a file, or `demo` for the built-in log-mel network.");
    }
    puts("\nOptions:");
    for (size_t i = 0; i < parser->option_count; i++) {
        const cli_option* option = &parser->options[i];
        char letter[4] = "";
        if (option->letter) snprintf(letter, sizeof letter, "-%c,", option->letter);
        char form[64];
        snprintf(form, sizeof form, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-3s %-22s %s\n", letter, form, option->help);
    }
}

static int code_of(const cli_parser* parser, size_t index) {
    const char letter = parser->options[index].letter;
    return letter ? letter : FIRST_LONG_CODE + (int)index;
}

static const cli_option* find_option(const cli_parser* parser, int code) {
    for (size_t i = 0; i < parser->option_count; i++) {
        if (code_of(parser, i) == code) return &parser->options[i];
    }
    return NULL;
}

static uint32_t parse_count(const cli_parser* parser, const cli_option* option, const char* text) {
    char* end = NULL;
    const unsigned long long count = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || count < 1 || count > INT32_MAX) {
        usage_error(parser, "--%s needs a whole number from 1 up, not \"%s\"", option->name, text);
    }
    return (uint32_t)count;
}

static size_t parse_bytes(const cli_parser* parser, const cli_option* option, const char* text) {
    static const char units[] = "KMG";
    char* end = NULL;
    const unsigned long long count = strtoull(text, &end, 10);
    const char* unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || count < 1 ||
        count > (size_t)PTRDIFF_MAX >> shift) {
        usage_error(parser, "--%s needs a size such as 800K, 512M or 2G, not \"%s\"", option->name,
                    text);
    }
    return (size_t)count << shift;
}

static _Noreturn void refuse_option(const cli_parser* parser) {
    const cli_option* misused = find_option(parser, optopt);
    if (misused) {
        usage_error(parser, "--%s %s value", misused->name,
                    misused->value ? "needs a" : "takes no");
    }
    if (optopt) usage_error(parser, "there is no option -%c", optopt);
    usage_error(parser, "there is no option %s", parser->argv[optind - 1]);
}

/// getopt_long takes any unique start of a name, which a new option would make ambiguous.
static void refuse_abbreviation(const cli_parser* parser, const cli_option* option) {
    const bool has_value_apart = option->value && optarg == parser->argv[optind - 1];
    const char* word = parser->argv[optind - 1 - has_value_apart];
    const int length = (int)strcspn(word, "=");
    if ((size_t)length == strlen("--") + strlen(option->name)) return;
    usage_error(parser, "there is no option %.*s; --%s is written in full", length, word,
                option->name);
}

static void take_option(const cli_parser* parser, int code, bool is_long) {
    const cli_option* option = find_option(parser, code);
    if (!option) refuse_option(parser);
    if (is_long) refuse_abbreviation(parser, option);
    // An empty value is mostly a script's variable that was not set.
    if (option->value && !*optarg) usage_error(parser, "--%s needs a value", option->name);
    if (option->flag) *option->flag = true;
    if (option->text) *option->text = optarg;
    if (option->list) option->list->items[option->list->count++] = optarg;
    if (option->count) *option->count = parse_count(parser, option, optarg);
    if (option->bytes) *option->bytes = parse_bytes(parser, option, optarg);
}

static void take_options(cli_parser* parser) {
    struct option* names = allocate(parser->option_count + 1, sizeof *names);
    char* letters = allocate(parser->option_count + 1, 2);
    parser->list_storage = allocate(parser->option_count * (size_t)parser->argc, sizeof(char*));
    char* letter = letters;
    for (size_t i = 0; i < parser->option_count; i++) {
        const cli_option* option = &parser->options[i];
        const int argument = option->value ? required_argument : no_argument;
        names[i] = (struct option){option->name, argument, NULL, code_of(parser, i)};
        if (option->letter) *letter++ = option->letter;
        if (option->letter && option->value) *letter++ = ':';
        if (option->list) option->list->items = parser->list_storage + i * (size_t)parser->argc;
    }
    opterr = 0;
    for (;;) {
        int long_index = -1;
        const int code = getopt_long(parser->argc, parser->argv, letters, names, &long_index);
        if (code == -1) break;
        take_option(parser, code, long_index >= 0);
        parser->given_count++;
    }
    free(letters);
    free(names);
}

void parser_run(cli_parser* parser, int min_operands, int max_operands) {
    bool help = false;
    const cli_option option = {"help", NULL, "Show this help", 'h', .flag = &help};
    parser_add(parser, &option, 1);
    take_options(parser);
    if (help) {
        print_help(parser);
        exit(finish_standard_output() ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    parser->operands = parser->argv + optind;
    parser->operand_count = parser->argc - optind;
    if (parser->operand_count < min_operands) {
        usage_error(parser, "%s needs %s", parser->command, parser->synopsis);
    }
    if (parser->operand_count > max_operands) {
        usage_error(parser, "unexpected argument \"%s\"", parser->operands[max_operands]);
    }
}

void parser_release(cli_parser* parser) {
    free(parser->options);
    free(parser->list_storage);
}
