/// Finds the command that the first argument names, and turns its result into an exit status.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <unistd.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"
#include "commands.h"
#include "files/claims.h"
#include "files/writing.h"

typedef struct command {
    const char* name;
    const char* operands;
    const char* summary;
    tn_status (*run)(cli_parser* parser, tn_message* why);
} command;

#define CLI_ROW(name, operands, summary) {#name, operands, summary, command_##name},
static const command commands[] = {CLI_COMMANDS(CLI_ROW)};

static void print_commands(FILE* stream) {
    fputs("Usage: tenon COMMAND [OPTIONS]\n\n", stream);
    fputs("Runs neural networks on backends that load as plugins.\n\nCommands:\n", stream);
    for (size_t i = 0; i < TN_COUNT(commands); i++) {
        fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n`tenon COMMAND --help` lists a command's options; `tenon --version` the version.\n",
          stream);
}

static int run_command(const command* chosen, int argc, char** argv) {
    cli_parser parser = {
        .command = chosen->name,
        .synopsis = chosen->operands,
        .summary = chosen->summary,
        .argc = argc,
        .argv = argv,
    };
    tn_message why = {""};
    const tn_status status = chosen->run(&parser, &why);
    files_discard();
    claims_release();
    parser_release(&parser);
    if (status != TN_OK) notice("%s", why.text);
    return status == TN_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int dispatch(int argc, char** argv) {
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    const char* word = argv[1];
    if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
        print_commands(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(word, "--version")) {
        printf("tenon %s (plugin ABI %d.%d)\n", tn_version(), TN_ABI_MAJOR, TN_ABI_MINOR);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < TN_COUNT(commands); i++) {
        if (!strcmp(word, commands[i].name)) return run_command(&commands[i], argc - 1, argv + 1);
    }
    notice("there is no command \"%s\". `tenon --help` lists them.", word);
    return EXIT_USAGE;
}

static void* allocate_json(size_t bytes) {
    return allocate(bytes, 1);
}

/// A file that took the place of a closed standard stream would get what is printed. The stand-in
/// is open in the wrong direction, so that using the stream still fails.
static void occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

int main(int argc, char** argv) {
    occupy_closed_streams();
    // A write past the limit on a file's size then fails as on a full disk, with a message.
    signal(SIGXFSZ, SIG_IGN);
    json_set_alloc_funcs(allocate_json, free);
    const int status = dispatch(argc, argv);
    return finish_standard_output() ? status : EXIT_FAILURE;
}
