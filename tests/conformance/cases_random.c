/* Seeded random problems over types, sizes, strides, alignments, scalars, epilogues and accuracies. */
#include <math.h>

#include "cases.h"

static bool one_in(uint64_t *random, int odds) { return random_between(random, 1, odds) == 1; }

/* Log-uniform, and often a multiple of 16. */
static int64_t random_size(uint64_t *random, int largest) {
    const int64_t size = (int64_t)pow(largest + 1, random_fraction(random));
    return one_in(random, 3) ? round_up(size, 16) : size;
}

static void choose_sizes(test_case *test, uint64_t *random, bool is_gpu) {
    const int64_t most_outputs = is_gpu ? 1 << 20 : 1 << 17, most_terms = is_gpu ? 1 << 29 : 1 << 23;
    do {
        test->m = random_size(random, 3000);
        test->n = random_size(random, 3000);
        test->k = one_in(random, 100) ? 0 : random_size(random, 5000);
        test->batch = one_in(random, 4) ? random_size(random, 200) : 1;
    } while (test->batch * (test->m + test->k) * (test->n + test->k) - test->batch * test->k * test->k > most_outputs ||
             test->batch * test->m * test->n * test->k > most_terms);
}

static void choose_data(test_case *test, uint64_t *random) {
    static const data_kind pairs[][2] = {
        {DATA_SMALL, DATA_SMALL},      {DATA_SMALL, DATA_SMALL},           {DATA_SMALL, DATA_SMALL},
        {DATA_NORMAL, DATA_NORMAL},    {DATA_NORMAL, DATA_SMALL},          {DATA_POSITIVE, DATA_POSITIVE},
        {DATA_WIDE, DATA_WIDE},        {DATA_SCALED, DATA_SCALED},         {DATA_OUTLIERS, DATA_OUTLIERS},
        {DATA_WIDE, DATA_PERMUTATION}, {DATA_NON_FINITE, DATA_NON_FINITE}, {DATA_LARGEST, DATA_TINY}};
    const data_kind *pair = pairs[random_between(random, 0, COUNT(pairs) - 1)];
    const bool swapped = one_in(random, 2);
    set_data(test, pair[swapped], pair[!swapped]);
}

static void choose_epilogue(test_case *test, uint64_t *random) {
    const tilemm_type input = test->operands[A].type, output = test->operands[D].type;
    add_epilogue(test, (unsigned)random_between(random, 0, 7));
    if (one_in(random, 2)) test->alpha = whole(one_in(random, 10) ? 0 : 1);
    if (one_in(random, 3)) test->beta = whole(random_between(random, 0, 1));
    test->in_place = one_in(random, 2);
    for (int operand = test->in_place ? BIAS : C; operand <= BIAS; operand++)
        if (types[input].bytes == 2 && one_in(random, 3))
            test->operands[operand].type = output == input ? TILEMM_F32 : input;
    if (one_in(random, 2)) test->operands[BIAS].type = TILEMM_ABSENT;
    if (types[input].is_complex || one_in(random, 2)) return;
    test->activation = is_integer(input) ? TILEMM_ACTIVATION_RELU : (tilemm_activation)random_between(random, 1, 4);
    test->exact &= test->activation == TILEMM_ACTIVATION_RELU;
}

static test_case random_case(const case_list *list, uint64_t *random) {
    static const char letters[] = "rrrrccddeeRCuns";
    const mode *how = &modes[random_between(random, 0, mode_count - 1)];
    test_case test = plain_case("random", how, 1, 1, 1);
    choose_sizes(&test, random, list->device.is_gpu);
    choose_data(&test, random);
    if (one_in(random, 2)) choose_epilogue(&test, random);
    if (is_integer(how->a) && !test.activation && takes_modulus(list) && one_in(random, 3))
        test.modulus = random_modulus(how, random);
    const bool uses_host = strcmp(list->device.id, "cpu") != 0 && one_in(random, 16);
    for (int operand = 0; operand < OPERANDS; operand++) {
        operand_case *spec = &test.operands[operand];
        if (spec->type == TILEMM_ABSENT || (operand == C && test.in_place)) continue;
        if (operand <= C && one_in(random, 8)) spec->broadcast = (unsigned)random_between(random, 1, 7);
        if (operand != D && one_in(random, 3)) spec->flags |= TILEMM_CONJUGATE;
        if (uses_host && one_in(random, 2)) spec->flags |= TILEMM_HOST;
    }
    for (int letter = 0; letter < 4; letter++)
        test.layouts[letter] = letters[random_between(random, 0, sizeof letters - 2)];
    test.layouts[4] = '\0';
    test.then = one_in(random, 8) ? THEN_REPEAT : one_in(random, 16) ? THEN_FEWER_ROWS : THEN_NOTHING;
    test.pick = (int)random_between(random, 1, 1 << 20);
    test.seed = random_bits(random) >> 8;
    return test;
}

void add_random_cases(case_list *list, int count, uint64_t seed) {
    for (int index = 0; index < count; index++) add_case(list, EFFORT_SMALL, random_case(list, &seed));
}
