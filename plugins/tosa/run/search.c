#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/program.h"

static bool take_program(const char* path, tosa_path* out_program) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
           realpath(path, out_program->text);
}

tn_status tosa_find_program(const char* given, tosa_path* out_program, tn_message* why) {
    if (given) {
        if (take_program(given, out_program)) return TN_OK;
        return tn_fail(why, TN_INVALID, "option program is \"%s\", which is no executable file",
                       given);
    }
    for (const char* rest = getenv("PATH"); rest && *rest; rest += strspn(rest, ":")) {
        const int length = (int)strcspn(rest, ":");
        tosa_path path;
        snprintf(path.text, sizeof path.text, "%.*s/" TOSA_PROGRAM, length, rest);
        // As with plugins, nothing is taken from the working directory.
        if (rest[0] == '/' && take_program(path.text, out_program)) return TN_OK;
        rest += length;
    }
    return tn_fail(why, TN_NOT_FOUND, TOSA_NO_PROGRAM);
}

void tosa_skip_launcher(tosa_path* program) {
    static const char launcher[] = "/bin/" TOSA_PROGRAM;
    static const char packaged[] = "/lib/python3*/*-packages/tosa_tools/bin/" TOSA_PROGRAM;
    const size_t length = strlen(program->text);
    if (length < strlen(launcher)) return;
    const size_t prefix = length - strlen(launcher);
    if (strcmp(program->text + prefix, launcher) != 0) return;

    char pattern[2 * PATH_MAX + sizeof packaged];
    char* end = pattern;
    for (size_t i = 0; i < prefix; i++) {
        if (strchr("*?[\\", program->text[i])) *end++ = '\\';
        *end++ = program->text[i];
    }
    memcpy(end, packaged, sizeof packaged);
    glob_t found = {0};
    tosa_path native;
    if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1 &&
        take_program(found.gl_pathv[0], &native)) {
        *program = native;
    }
    globfree(&found);
}
