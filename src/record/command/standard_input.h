/* Giving a command that runs again the input that it had the first time. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct standard_input {
    off_t start; /* -1 if it cannot be rewound, as a pipe or a terminal */
    int watch;   /* tells whether such a one was read; or -1 */
};

/* Before the first run. */
struct standard_input standard_input_watch(void);
/* Whether something was read that cannot be read again. Reading a socket goes unseen. */
bool standard_input_is_spent(const struct standard_input *input);
/* A descriptor for the next run, which the caller closes: the file from where it began, or else nothing. */
int standard_input_again(const struct standard_input *input);
void standard_input_free(struct standard_input *input);
