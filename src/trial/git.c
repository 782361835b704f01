#include "trial/git.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ANSWER_BYTES = 1 << 20,
    MAX_WORDS = 16,
};

/* Its output without the last newline, or NULL if it fails. `words` ends in NULL. */
static char *ask(const char *directory, const char *const *words)
{
    const char *all[MAX_WORDS] = { "git", "--no-optional-locks", "--literal-pathspecs", "-C", directory };
    for (size_t count = 5; *words;)
        all[count++] = *words++;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    bool started = posix_spawnp(&pid, "git", &actions, NULL, (char *const *)all, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    file_close(&ends[1]);
    size_t size = 0;
    char *answer = file_read_rest(ends[0], MAX_ANSWER_BYTES, &size);
    file_close(&ends[0]);
    int status;
    if (!started || waitpid(pid, &status, 0) != pid || status != 0 || !answer) {
        free(answer);
        return NULL;
    }
    if (size && answer[size - 1] == '\n')
        answer[size - 1] = '\0';
    return answer;
}

bool git_find(const char *directory, char **top, char **own_directory, struct error *error)
{
    *top = ask(directory, (const char *[]){ "rev-parse", "--show-toplevel", NULL });
    *own_directory = ask(directory, (const char *[]){ "rev-parse", "--absolute-git-dir", NULL });
    if (*top && *own_directory)
        return true;
    error_set(error, "`git status` does not work here, and only files that git can bring back are edited");
    return error_hint(error,
                      "run it in a git checkout, or name one with --source-dir; `c2c run --format patch` "
                      "needs none");
}

const char *git_objection(const char *path)
{
    AUTO_FREE char *directory = file_directory(path);
    const char *name = text_basename(path);
    AUTO_FREE char *entry = ask(directory, (const char *[]){ "ls-files", "-v", "--", name, NULL });
    if (!entry || !*entry)
        return "is not tracked by git";
    if (*entry != 'H' && *entry != 'M')
        return "is hidden from `git status`";
    AUTO_FREE char *status = ask(directory, (const char *[]){ "status", "--porcelain", "--", name, NULL });
    return status && !*status ? NULL : "has uncommitted changes";
}
