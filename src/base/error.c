#include "base/error.h"

#include <stdio.h>

void error_write_cause(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->cause, sizeof error->cause, format, args);
    va_end(args);
    error->next_step[0] = '\0';
}

void error_write_next_step(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->next_step, sizeof error->next_step, format, args);
    va_end(args);
}
