/* One case, set up on one queue: its operands in memory, its problem, and the judging of what a call left there.
 * A function that gives false has put the reason in `message`. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "arena.h"
#include "layout.h"
#include "reference.h"

typedef struct {
    char letter;
    bool written;
    layout place;
    char *image; /* what the operand's memory holds before a call */
    arena image_arena, host, device;
} placed_operand;

enum { ENDS, PICKED_ROWS, OTHER_ENDS, INDEX_ARRAYS };

typedef struct {
    tilemm_queue *queue;
    bool is_cpu;
    bool exact_allocations;
    bool arenas_are_given; /* each operand's `device` arena was set by the caller, and the operand ends where it ends */

    const test_case *test;
    table inputs[OPERANDS];
    reference expected;
    placed_operand operands[OPERANDS];
    table scalings[2][SCALING_PARTS];
    placed_operand placed_scalings[2][SCALING_PARTS];
    placed_operand indices[INDEX_ARRAYS];
    tilemm_problem problem;

    char *result; /* D after fetch_result, dense and by rows */
    size_t result_bytes;
    arena download, results, saved, device_image, workspace, packed;

    tilemm_status status; /* of the last call to the library */
    char message[512];
} fixture;

/* The fixture uses the queue, and does not close it. */
void open_fixture(fixture *setup, tilemm_queue *queue);
void close_fixture(fixture *setup);

/* `test` outlives its use. Ends the case before it. */
void begin_case(fixture *setup, const test_case *test);

/* Sets `problem`, from four letters, without writing any operand yet, unless B is to be packed. */
bool choose_layout(fixture *setup, const char *letters);

/* Puts `count` numbers in the queue's memory, in place of that array's last ones, and frees them. */
bool place_indices(fixture *setup, int array, int32_t *numbers, int64_t count, const int32_t **placed);

/* Writes the inputs if they are not there, and puts D back as it was. */
bool prepare_operands(fixture *setup);

/* Sets `result`, and checks the guard bands around D. */
bool fetch_result(fixture *setup);

/* fetch_result, then the comparison with the reference. */
bool result_is_right(fixture *setup);

bool operand_is_unchanged(fixture *setup, int operand);

bool succeeded(fixture *setup, tilemm_status status, const char *call);
__attribute__((format(printf, 2, 3))) bool fixture_fails(fixture *setup, const char *format, ...);

/* The whole problem in one line. */
void describe_problem(const fixture *setup, char *text, size_t size);

#endif
