/// `tenon new`: a standalone backend project, from one of the sample backends.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "commands.h"
#include "files/writing.h"

#include "base/allocation.h"
#include "session.h"

typedef struct template_file {
    const char* template;  ///< Empty for a file of every template.
    const char* id;        ///< The word that the new id replaces.
    const char* name;
    const char* text;
} template_file;

static const template_file files[] = {
#include "template_files.h"
};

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

static void print_renamed(FILE* stream, const char* text, const char* old_id, const char* id) {
    for (const char* word; (word = strstr(text, old_id)); text = word + strlen(old_id)) {
        fprintf(stream, "%.*s%s", (int)(word - text), text, id);
    }
    fputs(text, stream);
}

static tn_status write_renamed(const template_file* file, const char* id, tn_message* why) {
    const size_t length = strlen(file->id);
    char* path = strncmp(file->name, file->id, length) == 0
                     ? format_text("%s/%s%s", id, id, file->name + length)
                     : format_text("%s/%s", id, file->name);
    FILE* stream = NULL;
    tn_status status = file_create(path, &stream, why);
    if (status == TN_OK) {
        print_renamed(stream, file->text, file->id, id);
        status = file_finish(why);
    }
    free(path);
    return status;
}

static tn_status write_project(const char* template, const char* name, tn_message* why) {
    struct stat existing;
    if (lstat(name, &existing) == 0) {
        return tn_fail(why, TN_IO_ERROR, "cannot create the folder %s: %s", name, strerror(EEXIST));
    }
    TN_TRY(directory_create(name, why));
    for (const template_file* file = files; file < files + TN_COUNT(files); file++) {
        if (*file->template && strcmp(file->template, template) != 0) continue;
        TN_TRY(write_renamed(file, name, why));
    }
    return files_commit(why);
}

tn_status command_new(cli_parser* parser, tn_message* why) {
    const char* template = "minimal";
    const cli_option option = {
        "template", "NAME",
        "minimal, which only adds (the default), or primitives, which runs whole models",
        .text = &template};
    parser_add(parser, &option, 1);
    parser_run(parser, 1, 1);
    const bool is_minimal = strcmp(template, "minimal") == 0;
    if (!is_minimal && strcmp(template, "primitives") != 0) {
        usage_error(parser, "--template needs minimal or primitives, not \"%s\"", template);
    }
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
    TN_TRY(write_project(template, name, why));
    printf("Wrote %s/%s.c, a backend that %s. To build it and prove it:\n\n", name,
           is_minimal ? name : "plugin", is_minimal ? "adds" : "runs whole models in plain loops");
    printf("  cd %s\n  cmake -B build && cmake --build build\n", name);
    printf("  tenon conform build/libtenon-%s.so\n", name);
    return TN_OK;
}
