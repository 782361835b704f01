/* The commands, each in the file of its name. */
#pragma once

#include "cli/command.h"

extern const struct command report_command;
extern const struct command dump_command;
extern const struct command record_command;
extern const struct command explain_command;
extern const struct command run_command;
extern const struct command diff_command;
extern const struct command fix_command;
extern const struct command top_command;
