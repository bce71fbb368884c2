/* Exit statuses, and messages on standard error. A function that fails says why, once, and returns its status. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

enum {
    CLI_DONE = 0,
    CLI_FAILED = 1,
    CLI_USAGE = 2,
    CLI_HELPED = 3 /* --help was answered: unwinds like a failure, and main turns it into CLI_DONE */
};

/* Names the running command in later messages. Call it before any file is opened: it also keeps files from taking the
 * place of a closed standard stream. */
void cli_set_command(const char *name);

/* Prints "tilemm COMMAND: message" and a newline. */
__attribute__((format(printf, 1, 2))) void cli_note(const char *format, ...);
void cli_point_to_help(void);

/* `return cli_fail("%s is empty", path);` Macros, so that analysers see which status comes back. */
#define cli_fail(...) (cli_note(__VA_ARGS__), CLI_FAILED)
#define cli_usage_error(...) (cli_note(__VA_ARGS__), cli_point_to_help(), CLI_USAGE)

/* Returns from the calling function unless `call` gave CLI_DONE. */
#define CLI_TRY(call)                                                                                                  \
    do {                                                                                                               \
        const int tried = (call);                                                                                      \
        if (tried != CLI_DONE) return tried;                                                                           \
    } while (0)

/* Shows "what 42%" on one line, if standard error is a terminal and the program has run for half a second. A negative
 * fraction shows the seconds instead. Cheap enough to call once a row. A note or cli_progress_end erases the line. */
void cli_progress(const char *what, double fraction);
void cli_progress_end(void);
void cli_progress_stop(void); /* for good: results are about to use the terminal */

/* Seconds on a monotonic clock. */
double cli_seconds(void);

#endif
