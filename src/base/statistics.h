/* Summaries of a few measurements. */
#pragma once

#include "base/vec.h"

static inline int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Leaves the values sorted. There must be at least one. */
static inline double median_sorting(double *values, size_t count)
{
    sort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
