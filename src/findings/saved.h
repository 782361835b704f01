/* Reading the JSON that findings/json.h writes. */
#pragma once

#include "findings/findings.h"

/* Fills a zeroed explanation, whose source is then `name`. Keys that it does not know are passed over, and
 * all but a few may be missing. Free the explanation even after a failure. */
bool findings_parse_json(struct explanation *explanation, const char *name, const char *bytes, size_t size,
                         struct error *error);

/* Whether a file that begins with these bytes is meant to be JSON. */
bool findings_look_like_json(const char *bytes, size_t size);
