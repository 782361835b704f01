/* Why lines that looked contended are no findings. */
#pragma once

#include "contention/judgement.h"
#include "findings/findings.h"

/* Notes each costly line that was turned down, if the options ask; and for everyone, the time in data that
 * only changes hands or that a runtime shares while it warms up, if that is at least `min_percent`. */
void rejections_note(const struct evidence *evidence, const struct judgement *judgement,
                     const struct explanation *explanation, const struct explain_options *options);
