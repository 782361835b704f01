/* Tasks that outlived the recorded command. */
#pragma once

#include "perfdata/recording.h"

/* How many threads had begun and not ended when the recording did. 0 unless the recording followed a command
 * and that ended, and 0 if the ends of all could be among the lost records. */
uint64_t leftovers_count(const struct recording *recording);
