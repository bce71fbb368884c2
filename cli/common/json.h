/* The two JSON values that printf cannot write. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <stdio.h>

/* Writes `text` quoted and escaped, or null for NULL. */
void cli_json_string(FILE *to, const char *text);

/* Writes nine significant digits, or null for Inf and NaN, which JSON lacks. */
void cli_json_number(FILE *to, double value);

#endif
