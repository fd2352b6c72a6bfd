/// `tenon new`: a standalone backend project, from the sample backend.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "commands.h"
#include "embedded.h"
#include "files/writing.h"

#include "base/allocation.h"
#include "session.h"

#define TEMPLATE_NAME "sample"

/// The id goes into C, CMake and shell text as it is, so it holds nothing that those interpret.
static bool is_valid_id(const char* name) {
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' || name[length] == '-')
        length++;
    return isalnum((unsigned char)name[0]) && length < 64 && name[length] == '\0';
}

static tn_status check_id_is_free(cli_session* session, const char* name, tn_message* why) {
    TN_TRY(session_start(session, why));
    const tn_plugin_info* plugin;
    for (uint32_t index = 0; (plugin = tn_runtime_plugin(session->runtime, index)); index++) {
        if (!plugin->id || strcmp(plugin->id, name) != 0) continue;
        return tn_fail(why, TN_INVALID, "the id %s is taken by %s. Choose another name.", name,
                       plugin->path);
    }
    return TN_OK;
}

static tn_status write_renamed(const char* name, const char* file, const char* text,
                               tn_message* why) {
    char* path = format_text("%s/%s", name, file);
    FILE* stream = NULL;
    tn_status status = file_create(path, &stream, why);
    if (status == TN_OK) {
        for (const char* word; (word = strstr(text, TEMPLATE_NAME));
             text = word + strlen(TEMPLATE_NAME)) {
            fprintf(stream, "%.*s%s", (int)(word - text), text, name);
        }
        fputs(text, stream);
        status = file_finish(why);
    }
    free(path);
    return status;
}

static tn_status write_project(const char* name, tn_message* why) {
    struct stat existing;
    if (lstat(name, &existing) == 0) {
        return tn_fail(why, TN_IO_ERROR, "cannot create the folder %s: %s", name, strerror(EEXIST));
    }
    TN_TRY(directory_create(name, why));
    char source[80];
    snprintf(source, sizeof source, "%s.c", name);
    TN_TRY(write_renamed(name, source, embedded_source, why));
    TN_TRY(write_renamed(name, "CMakeLists.txt", embedded_cmake, why));
    TN_TRY(write_renamed(name, "README.md", embedded_readme, why));
    return files_commit(why);
}

tn_status command_new(cli_parser* parser, tn_message* why) {
    parser_run(parser, 1, 1);
    const char* name = parser->operands[0];
    if (!is_valid_id(name)) {
        usage_error(parser,
                    "\"%s\" is no backend id: use up to 63 letters, digits, '_' and '-', "
                    "with a letter or digit first",
                    name);
    }
    cli_session session = {0};
    const tn_status status = check_id_is_free(&session, name, why);
    session_close(&session);
    TN_TRY(status);
    TN_TRY(write_project(name, why));
    printf("Wrote %s/%s.c, a backend that adds. To build it and prove it:\n\n", name, name);
    printf("  cd %s\n  cmake -B build && cmake --build build\n", name);
    printf("  tenon conform build/libtenon-%s.so\n", name);
    return TN_OK;
}
