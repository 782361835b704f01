/* bin/c2c of the archive that scripts/bundle makes. It is linked statically, and starts the program under the
 * archive's own loader. It changes nothing in the environment, so a recorded command gets the system's. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

int main(int count, char **words)
{
    char root[PATH_MAX], loader[2 * PATH_MAX], program[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", root) && !realpath((const char *)getauxval(AT_EXECFN), root)) {
        perror("c2c: cannot find its own directory");
        return 1;
    }
    *strrchr(root, '/') = '\0';
    /* The kernel names a process after the file that it runs, which here is the loader. */
    snprintf(loader, sizeof loader, "%s/../lib/c2c", root);
    snprintf(program, sizeof program, "%s/../lib/c2c-program", root);

    char *options[] = { loader, "--library-path", "$ORIGIN", program };
    size_t option_count = sizeof options / sizeof *options;
    char **command = calloc(option_count + (size_t)count, sizeof *command);
    if (command) {
        memcpy(command, options, sizeof options);
        memcpy(command + option_count, words + 1, (size_t)count * sizeof *words);
        execv(loader, command);
    }
    fprintf(stderr,
            "c2c: %s: %s\n     keep the unpacked archive whole, and link to bin/c2c instead of copying it\n",
            loader, strerror(errno));
    free(command);
    return 1;
}
