#include "cli/report_file.h"

#include "base/alloc.h"
#include "base/file.h"
#include "perfdata/recording.h"

#include <archive.h>
#include <errno.h>
#include <regex.h>

enum {
    HEAD_BYTES = 2048
};

/* How each format begins, in every release. A new format needs a row, or it cannot be written twice. */
static const char *const beginnings[] = {
    /* text: a finding, a table of changes, or a summary within the first lines */
    "^1\\. [A-Z][a-z ]+, ([^\n]*%\\)? of |cost unknown)",
    "^This run cannot be judged: ",
    "^change +before +after ",
    "^[A-Z]([^\n]*\n){0,8}([^\n]*[ (])?[0-9]+\\s+samples?\\s+(of\\s+[0-9]+\\s+thread|before\\s+and)",
    /* JSON and CSV, also after an editor or a spreadsheet has saved them */
    "^(\xef\xbb\xbf)?\\{\\s*\"schema\":\\s*[0-9]+,\\s*\"version\":",
    "^(\xef\xbb\xbf)?\"?finding\"?[,;]\"?verdict\"?[,;]",
    "^<!DOCTYPE html>.*<title>c2c findings</title>",
    "^# c2c finding [0-9]+: ",
    "^# HELP c2c_info ",
    /* folded: its first line may go on past the head */
    "^(asleep|running);([^\n]*\\[[a-z-]+: [^\n]*] [0-9]+\n|[^\n]{200})",
    ("^(\xef\xbb\xbf)?\\{\\s*\"\\$schema\":[^{]*\\{\\s*\"tool\":\\s*\\{\\s*\"driver\":\\s*\\{\\s*\"name\":"
     "\\s*"
     "\"c2c\""),
    /* pprof: a first sample type that is named by the strings 1 and 2 */
    "^\x0a\x04\x08\x01\x10\x02",
};

static bool begins_a_report(const char *head)
{
    bool matches = false;
    for (size_t i = 0; !matches && i < ARRAY_SIZE(beginnings); i++) {
        regex_t pattern;
        if (regcomp(&pattern, beginnings[i], REG_EXTENDED | REG_NOSUB) != 0)
            continue;
        matches = regexec(&pattern, head, 0, NULL, 0) == 0;
        regfree(&pattern);
    }
    return matches;
}

/* Behind gzip, if the file has that. */
static ssize_t read_head(int fd, char *head)
{
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_raw(archive);
    struct archive_entry *entry;
    bool opened = archive_read_open_fd(archive, fd, HEAD_BYTES) == ARCHIVE_OK &&
                  archive_read_next_header(archive, &entry) == ARCHIVE_OK;
    ssize_t size = opened ? archive_read_data(archive, head, HEAD_BYTES) : -1;
    archive_read_free(archive);
    return size;
}

bool report_file_may_replace(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    if (fd < 0) {
        error_set(error, "%s: cannot tell whether this is a report (%s), so it is not replaced", path,
                  strerror(errno));
        return error_hint(error, "choose another name for the report");
    }
    char head[HEAD_BYTES + 1] = { 0 };
    ssize_t size = read_head(fd, head);
    if (!file_size(fd) || begins_a_report(head))
        return true;
    if (size > 0 && recording_has_magic(head, (size_t)size))
        error_set(error, "%s: this is a recording, which a report would destroy", path);
    else
        error_set(error, "%s: this is not a report of c2c's, and a report would destroy it", path);
    return error_hint(error, "nothing was replaced: choose another name for the report, or remove that file");
}
