/* Checks for a test program. A failed check prints its place, and the program goes on;
 * `main` ends with `return check_summary();`. Each check gives whether it held, and may be used from any thread. */
#ifndef TILEMM_CHECK_H
#define TILEMM_CHECK_H

#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tilemm.h"

enum { CHECK_SKIPPED = 77 };

/* Weak, so that all files of a program share them. */
__attribute__((weak)) atomic_int checks_made, checks_failed;

__attribute__((format(printf, 3, 4))) static inline void check_fail(const char *file, int line, const char *format,
                                                                    ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: FAILED: %s\n", file, line, message);
    checks_failed++;
}

/* CHECK_THAT(x < 3, "x is %d", x) */
#define CHECK_THAT(condition, ...)                                                                                     \
    ({                                                                                                                 \
        const bool check_held = (condition);                                                                           \
        checks_made++;                                                                                                 \
        if (!check_held) check_fail(__FILE__, __LINE__, __VA_ARGS__);                                                  \
        check_held;                                                                                                    \
    })

#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

/* Ends the program if the rest of it could not run. */
#define REQUIRE(condition) (CHECK(condition) ? (void)0 : exit(1))

/* For integers. */
#define CHECK_EQUAL(got, want)                                                                                         \
    ({                                                                                                                 \
        const long long check_got = (long long)(got), check_want = (long long)(want);                                  \
        CHECK_THAT(check_got == check_want, "%s is %lld, not %lld", #got, check_got, check_want);                      \
    })

/* NaN fails. A tolerance of 0 asks for equality. */
#define CHECK_NEAR(got, want, tolerance)                                                                               \
    ({                                                                                                                 \
        const double check_got = (got), check_want = (want);                                                           \
        CHECK_THAT(check_got == check_want || fabs(check_got - check_want) <= (tolerance), "%s is %.17g, not %.17g",   \
                   #got, check_got, check_want);                                                                       \
    })

/* The call gives this status, and on failure a message that contains `words`. */
#define CHECK_STATUS(call, status, words)                                                                              \
    ({                                                                                                                 \
        const tilemm_status check_status = (call);                                                                     \
        CHECK_THAT(check_status == (status) && (check_status == TILEMM_OK || strstr(tilemm_last_error(), words)),      \
                   "%s gave status %d, not %s \"%s\": %s", #call, (int)check_status, #status, words,                   \
                   tilemm_last_error());                                                                               \
    })

#define CHECK_OK(call) CHECK_STATUS(call, TILEMM_OK, "")

/* `return check_skip("no GPU");` */
static inline int check_skip(const char *reason) {
    printf("skipped: %s\n", reason);
    return CHECK_SKIPPED;
}

/* The exit status. A program that checked nothing fails. */
static inline int check_summary(void) {
    printf("%d checks, %d failed\n", (int)checks_made, (int)checks_failed);
    return checks_failed > 0 || checks_made == 0;
}

#endif
