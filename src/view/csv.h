/* Fields of CSV files (RFC 4180). */
#pragma once

#include <stdio.h>

/* Writes a printable string as one field. One that a spreadsheet would take for a formula gets a leading
 * apostrophe. */
void csv_write_text(FILE *out, const char *printable);
