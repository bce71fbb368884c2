#include "scoreboard.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { MAX_FAILURES_SHOWN = 3 };

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

scoreboard *new_scoreboard(void) {
    scoreboard *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        perror("cannot map the scoreboard");
        exit(1);
    }
    board->started = seconds_now();
    return board;
}

void record_failure(scoreboard *board, int kernel, const char *problem, const char *reason) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    kernel_score *score = &board->kernels[kernel];
    char family[40];
    snprintf(family, sizeof family, " %.*s,", (int)strcspn(problem, " "), problem);
    pthread_mutex_lock(&lock);
    score->failed++;
    const bool is_new = !strstr(score->failed_cases, family);
    if (is_new && strlen(score->failed_cases) + strlen(family) < sizeof score->failed_cases)
        memcpy(score->failed_cases + strlen(score->failed_cases), family, strlen(family) + 1);
    if (score->stopped || (is_new && score->failures_shown++ < MAX_FAILURES_SHOWN))
        printf("FAIL %s: %s: %s\n", score->name, problem, reason);
    pthread_mutex_unlock(&lock);
}

/* A kernel that refuses nearly everything has not been tested. */
static int fewest_passes(const options *given) {
    if (given->case_glob || given->random_count > 0) return 0;
    return given->level == EFFORT_SMALL ? 1 : given->level == EFFORT_QUICK ? 15 : 40;
}

int print_summary(const scoreboard *board, const options *given) {
    int good = 0, bad = 0, unfinished = 0;
    long passed = 0, refused = 0, failed = 0;
    for (const kernel_score *score = board->kernels; score < board->kernels + board->kernel_count; score++) {
        const bool is_chosen = score->passed + score->refused + score->failed > 0;
        if (!score->name[0] || (!is_chosen && (given->type_name || fewest_passes(given) == 0))) continue;
        const bool too_few = score->passed + score->failed<fewest_passes(given), is_bad = score->failed> 0 || too_few;
        if (is_bad || given->verbose)
            printf("%s %s: %d passed, %d refused, %d failed%s%.*s%s\n", is_bad ? "bad" : "ok ", score->name,
                   (int)score->passed, (int)score->refused, (int)score->failed, score->failed ? " in" : "",
                   (int)most((int64_t)strlen(score->failed_cases) - 1, 0), score->failed_cases,
                   score->stopped ? "; stopped"
                   : too_few      ? "; too few ran"
                                  : "");
        *(is_bad ? &bad : &good) += 1;
        passed += score->passed;
        refused += score->refused;
        failed += score->failed;
    }
    for (int index = 0; index < board->case_count; index++) unfinished += !board->case_done[index];
    if (unfinished > 0) printf("%d cases were not run\n", unfinished);
    if (passed + failed == 0) printf("nothing ran: no kernel and case match the options\n");
    printf("%s (%s): %d kernels right, %d not; %d cases, %ld products right, %ld wrong, %ld refused; %.1f s\n",
           board->device.id, board->device.name, good, bad, board->case_count, passed, failed, refused,
           seconds_now() - board->started);
    return bad > 0 || unfinished > 0 || passed == 0;
}
