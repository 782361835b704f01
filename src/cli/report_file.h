/* Telling what c2c wrote as a report from every other file, by content: names prove nothing, as package.json
 * and CMakeLists.txt show. */
#pragma once

#include "base/error.h"

/* True if there is no file at `path`, or an empty one, or a report in any format. */
bool report_file_may_replace(const char *path, struct error *error);
