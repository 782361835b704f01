/* What an explanation says of its recording, beside the findings. */
#pragma once

#include "evidence/evidence.h"
#include "findings/findings.h"

/* The source, the command, the sampler and its units. */
void heading_fill(struct explanation *explanation, const struct evidence *evidence);
/* Notes what the sampler could not see, and takes a copy of all notes. So it comes last. */
void heading_take_notes(struct explanation *explanation, const struct trace *trace);
