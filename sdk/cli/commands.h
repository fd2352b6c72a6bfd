/// The commands of `tenon`. A new one is a row here and a file in commands/.
#ifndef TENON_CLI_COMMANDS_H
#define TENON_CLI_COMMANDS_H

#include "arguments.h"

/// Name, operands and summary, in the order of the help.
#define CLI_COMMANDS(ROW)                                                                \
    ROW(demo, "[AUDIO]", "Run the built-in log-mel network, and draw a spectrogram")     \
    ROW(backends, "", "List plugins, their devices, and the files that were rejected")   \
    ROW(info, "MODEL", "Show a model's inputs, outputs, ops and size")                   \
    ROW(run, "MODEL", "Run a model once")                                                \
    ROW(bench, "MODEL", "Time a model")                                                  \
    ROW(conform, "PLUGIN.so|ID", "Test a backend's numerics and its contract")           \
    ROW(plan, "MODEL", "Show where each node runs, and why")                             \
    ROW(diff, "MODEL", "Find the first node that departs from the reference backend")    \
    ROW(tune, "MODEL", "Measure a backend's best parameters, and save them")             \
    ROW(tuning, "show|merge FILE...", "List the rows of a tuning file, or join several") \
    ROW(new, "NAME", "Write a backend project into the folder NAME")

/// A command adds its options to `parser`, calls `parser_run`, and does its work. A failure is
/// printed by `main`, and gives the exit status 1.
#define CLI_DECLARE(name, operands, summary) \
    tn_status command_##name(cli_parser* parser, tn_message* why);
CLI_COMMANDS(CLI_DECLARE)

#endif
