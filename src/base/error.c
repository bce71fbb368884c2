#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[TM_MESSAGE_BYTES];

void tm_set_error(const char *format, ...) {
    char text[TM_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *tilemm_last_error(void) { return message; }
