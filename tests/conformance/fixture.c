#include "fixture.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "indices.h"

static const char *const operand_names[OPERANDS] = {"A", "B", "C", "bias", "D"};

bool fixture_fails(fixture *setup, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(setup->message, sizeof setup->message, format, arguments);
    va_end(arguments);
    return false;
}

bool succeeded(fixture *setup, tilemm_status status, const char *call) {
    setup->status = status;
    return status == TILEMM_OK || fixture_fails(setup, "%s gave status %d: %s", call, status, tilemm_last_error());
}

void open_fixture(fixture *setup, tilemm_queue *queue) {
    tilemm_device_info device = {.size = sizeof device};
    tilemm_get_queue(queue, &device);
    *setup = (fixture){.queue = queue, .is_cpu = strcmp(device.id, "cpu") == 0};
}

static void end_case(fixture *setup) {
    for (int operand = 0; operand < OPERANDS; operand++) {
        free(setup->inputs[operand].elements);
        setup->inputs[operand].elements = NULL;
        setup->operands[operand].letter = 0;
    }
    for (int index = 0; index < 2 * SCALING_PARTS; index++) {
        free(setup->scalings[index / 2][index % 2].elements);
        setup->scalings[index / 2][index % 2].elements = NULL;
        setup->placed_scalings[index / 2][index % 2].letter = 0;
    }
    setup->indices[ENDS].written = setup->indices[PICKED_ROWS].written = false;
    free_reference(&setup->expected);
    setup->expected = (reference){0};
}

void close_fixture(fixture *setup) {
    end_case(setup);
    for (placed_operand *placed = setup->operands; placed < setup->operands + OPERANDS; placed++) {
        release_host(&placed->image_arena);
        release_host(&placed->host);
        if (!setup->arenas_are_given) tilemm_free(setup->queue, placed->device.memory);
    }
    for (int index = 0; index < 2 * SCALING_PARTS; index++) {
        release_host(&setup->placed_scalings[index / 2][index % 2].host);
        tilemm_free(setup->queue, setup->placed_scalings[index / 2][index % 2].device.memory);
    }
    for (placed_operand *placed = setup->indices; placed < setup->indices + INDEX_ARRAYS; placed++) {
        release_host(&placed->host);
        tilemm_free(setup->queue, placed->device.memory);
    }
    release_host(&setup->download);
    release_host(&setup->results);
    release_host(&setup->saved);
    tilemm_free(setup->queue, setup->device_image.memory);
    tilemm_free(setup->queue, setup->workspace.memory);
    tilemm_free(setup->queue, setup->packed.memory);
}

void begin_case(fixture *setup, const test_case *test) {
    end_case(setup);
    setup->test = test;
}

static bool is_on_host(const fixture *setup, int operand) {
    return setup->is_cpu || setup->test->operands[operand].flags & TILEMM_HOST;
}

static bool has_memory(const test_case *test, int operand) {
    return test->operands[operand].type != TILEMM_ABSENT && !(operand == C && test->in_place);
}

static bool place_operand(fixture *setup, int operand, char letter) {
    placed_operand *placed = &setup->operands[operand];
    if (placed->letter == letter) return true;
    placed->letter = letter;
    placed->written = false;
    placed->place = make_layout(setup->test, operand, letter);
    if (!has_memory(setup->test, operand)) return true;
    const size_t bytes = placed->place.image_bytes;
    placed->image = reserve_host(&placed->image_arena, bytes);
    if (is_on_host(setup, operand)) {
        placed->place.matrix.data = reserve_host(&placed->host, bytes);
        return true;
    }
    if (setup->arenas_are_given) {
        placed->place.matrix.data = placed->device.memory + placed->device.capacity - bytes;
        return bytes <= placed->device.capacity || fixture_fails(setup, "%s does not fit", operand_names[operand]);
    }
    const tilemm_status status = reserve_device(setup->queue, &placed->device, bytes, setup->exact_allocations);
    placed->place.matrix.data = placed->device.memory;
    if (status != TILEMM_OK) placed->letter = 0;
    return succeeded(setup, status, "tilemm_alloc");
}

static bool copy(fixture *setup, tilemm_direction direction, void *to, const void *from, size_t bytes) {
    return succeeded(setup, tilemm_copy(setup->queue, direction, to, 0, from, 0, bytes), "tilemm_copy");
}

/* It lies as its operand does, and is written at once. */
static bool place_scaling(fixture *setup, int operand, int part, char letter, tilemm_matrix *matrix) {
    const test_case blocks = scaling_as_case(setup->test, operand, part);
    placed_operand *placed = &setup->placed_scalings[operand][part];
    table *values = &setup->scalings[operand][part];
    if (blocks.operands[operand].type == TILEMM_ABSENT) return true;
    if (!values->elements) *values = make_scaling_table(setup->test, operand, part);
    if (placed->letter != letter) {
        placed->place = make_layout(&blocks, operand, letter);
        const size_t bytes = placed->place.image_bytes;
        placed->place.matrix.data = placed->image = reserve_host(&placed->host, bytes);
        write_image(&placed->place, values, placed->image);
        if (!setup->is_cpu) {
            if (!succeeded(setup, reserve_device(setup->queue, &placed->device, bytes, setup->exact_allocations),
                           "tilemm_alloc") ||
                !copy(setup, TILEMM_TO_DEVICE, placed->device.memory, placed->image, bytes))
                return false;
            placed->place.matrix.data = placed->device.memory;
        }
        placed->letter = letter;
    }
    *matrix = placed->place.matrix;
    return true;
}

static bool set_scaling(fixture *setup, int operand, char letter, tilemm_scaling *scaling) {
    const scaling_case *spec = &setup->test->scalings[operand];
    scaling->block_rows = operand == A ? spec->block_lines : spec->block_k;
    scaling->block_cols = operand == A ? spec->block_k : spec->block_lines;
    return place_scaling(setup, operand, SCALE, letter, &scaling->scale) &&
           place_scaling(setup, operand, ZERO, letter, &scaling->zero);
}

bool place_indices(fixture *setup, int array, int32_t *numbers, int64_t count, const int32_t **placed) {
    placed_operand *indices = &setup->indices[array];
    const size_t bytes = (size_t)count * sizeof *numbers;
    indices->place.matrix.data = indices->image = memcpy(reserve_host(&indices->host, bytes), numbers, bytes);
    free(numbers);
    if (!setup->is_cpu) {
        if (!succeeded(setup, reserve_device(setup->queue, &indices->device, bytes, setup->exact_allocations),
                       "tilemm_alloc") ||
            !copy(setup, TILEMM_TO_DEVICE, indices->device.memory, indices->image, bytes))
            return false;
        indices->place.matrix.data = indices->device.memory;
    }
    indices->written = true;
    *placed = indices->place.matrix.data;
    return true;
}

static bool set_indices(fixture *setup, tilemm_problem *problem) {
    const test_case *test = setup->test;
    const placed_operand *ends = &setup->indices[ENDS], *rows = &setup->indices[PICKED_ROWS];
    if (test->along_k) problem->flags |= TILEMM_GROUPS_ALONG_K;
    problem->a_rows = test->a_rows;
    problem->gate = test->gate;
    if (ends->written) problem->ends = ends->place.matrix.data;
    if (rows->written) problem->rows = rows->place.matrix.data;
    return (!test->ends || ends->written || place_indices(setup, ENDS, make_ends(test), test->batch, &problem->ends)) &&
           (!test->a_rows || rows->written ||
            place_indices(setup, PICKED_ROWS, make_rows(test), test->m, &problem->rows));
}

static tilemm_scalar scalar_for(tilemm_type type, number value) {
    if (is_integer(type)) return tilemm_integer(value.integer);
    return types[type].is_complex ? tilemm_complex(value.real, value.imag) : tilemm_real(value.real);
}

static bool pack_b(fixture *setup) {
    if (setup->test->batch == 0) return true; /* B has no matrix, and tilemm_pack would take that for one */
    tilemm_packing packing = {sizeof packing, .k = setup->test->k, setup->operands[B].place.size.columns,
                              setup->operands[B].place.matrix};
    packing.batch = packing.b.batch_stride ? setup->test->batch : 1;
    if (setup->test->scalings[B].has_four_bits) packing.b.flags |= TILEMM_FOUR_BITS;
    if (!succeeded(setup, tilemm_pack(setup->queue, &packing), "tilemm_pack") ||
        !succeeded(setup, reserve_device(setup->queue, &setup->packed, packing.bytes, setup->exact_allocations),
                   "tilemm_alloc"))
        return false;
    packing.memory = setup->packed.memory;
    if (!succeeded(setup, tilemm_pack(setup->queue, &packing), "tilemm_pack")) return false;
    setup->problem.b = packing.packed;
    return true;
}

bool choose_layout(fixture *setup, const char *letters) {
    static const int letter_of[OPERANDS] = {[A] = 0, [B] = 1, [C] = 2, [BIAS] = 2, [D] = 3};
    const test_case *test = setup->test;
    for (int operand = 0; operand < OPERANDS; operand++)
        if (!place_operand(setup, operand, letters[letter_of[operand]])) return false;
    const placed_operand *placed = setup->operands;
    tilemm_problem *problem = &setup->problem;
    *problem = tilemm_product(test->m, test->n, test->k, placed[A].place.matrix, placed[B].place.matrix,
                              placed[D].place.matrix);
    problem->flags = test->then == THEN_FEWER_ROWS ? TILEMM_BATCH_INVARIANT : 0;
    problem->batch = test->batch;
    problem->c = placed[test->in_place ? D : C].place.matrix;
    problem->bias = placed[BIAS].place.matrix;
    problem->alpha = scalar_for(test->operands[D].type, test->alpha);
    problem->beta = scalar_for(test->operands[D].type, test->beta);
    problem->modulus = test->modulus;
    problem->activation = test->activation;
    problem->accuracy = test->accuracy;
    if (!set_indices(setup, problem)) return false;
    if (is_quantised(test) && !(set_scaling(setup, A, letters[0], &problem->a_scaling) &&
                                set_scaling(setup, B, letters[1], &problem->b_scaling)))
        return false;
    return !test->scalings[B].is_packed || (prepare_operands(setup) && pack_b(setup));
}

/* D's image stays on the device, from where it is restored faster. */
static bool write_operand(fixture *setup, int operand) {
    placed_operand *placed = &setup->operands[operand];
    const size_t bytes = placed->place.image_bytes;
    void *memory = placed->place.matrix.data;
    const bool is_new = !placed->written;
    if (!is_new && operand != D) return true;
    if (is_new)
        write_image(&placed->place, &setup->inputs[operand == D && setup->test->in_place ? C : operand], placed->image);
    placed->written = true;
    if (is_on_host(setup, operand)) {
        memcpy(memory, placed->image, bytes);
        return true;
    }
    if (operand != D) return copy(setup, TILEMM_TO_DEVICE, memory, placed->image, bytes);
    if (is_new &&
        !(succeeded(setup, reserve_device(setup->queue, &setup->device_image, bytes, false), "tilemm_alloc") &&
          copy(setup, TILEMM_TO_DEVICE, setup->device_image.memory, placed->image, bytes)))
        return false;
    return copy(setup, TILEMM_WITHIN_DEVICE, memory, setup->device_image.memory, bytes);
}

bool prepare_operands(fixture *setup) {
    if (!setup->expected.values) {
        for (int operand = 0; operand < OPERANDS; operand++) setup->inputs[operand] = make_table(setup->test, operand);
        setup->expected = make_reference(setup->test, setup->inputs, setup->scalings);
    }
    for (int operand = 0; operand < OPERANDS; operand++)
        if (has_memory(setup->test, operand) && !write_operand(setup, operand)) return false;
    return true;
}

/* What the operand's memory holds now, or NULL. */
static char *read_operand(fixture *setup, int operand) {
    const layout *place = &setup->operands[operand].place;
    if (is_on_host(setup, operand)) return place->matrix.data;
    char *image = reserve_host(&setup->download, place->image_bytes);
    return copy(setup, TILEMM_TO_HOST, image, place->matrix.data, place->image_bytes) ? image : NULL;
}

bool fetch_result(fixture *setup) {
    const layout *place = &setup->operands[D].place;
    const int64_t bytes = types[place->matrix.type].bytes;
    char *image = read_operand(setup, D);
    if (!image) return false;
    setup->result_bytes = (size_t)(element_count(place->size) * bytes);
    setup->result = reserve_host(&setup->results, setup->result_bytes);
    take_elements(place, image, setup->result);
    const int64_t damage = first_damage(image, place->image_bytes, place->guard);
    return damage < 0 || fixture_fails(setup, "wrote outside D, first at element %lld from its origin",
                                       (long long)(damage / bytes - place->matrix.offset));
}

bool result_is_right(fixture *setup) {
    return fetch_result(setup) &&
           matches_reference(&setup->expected, setup->result, setup->message, sizeof setup->message);
}

bool operand_is_unchanged(fixture *setup, int operand) {
    if (!has_memory(setup->test, operand)) return true;
    const placed_operand *placed = &setup->operands[operand];
    const char *image = read_operand(setup, operand);
    if (!image) return false;
    return memcmp(image, placed->image, placed->place.image_bytes) == 0 ||
           fixture_fails(setup, "changed %s, or the memory around it", operand_names[operand]);
}

static void print_scalar(FILE *text, const char *name, const tilemm_scalar *scalar, int usual) {
    if (scalar->kind == TILEMM_SCALAR_INTEGER) {
        if (scalar->integer != usual) fprintf(text, " %s=%lld", name, (long long)scalar->integer);
    } else if (scalar->imag != 0) {
        fprintf(text, " %s=%g%+gi", name, scalar->real, scalar->imag);
    } else if (scalar->real != usual) {
        fprintf(text, " %s=%g", name, scalar->real);
    }
}

void describe_problem(const fixture *setup, char *text, size_t size) {
    static const char *const accuracies[] = {"", " strict", " fast", " tf32"};
    static const char *const activations[] = {"", " relu", " gelu", " gelu_tanh", " silu"};
    static const char *const ends[] = {"", "uneven", "short", "bad", "all_empty", "all_in_one", "one_each"};
    const test_case *test = setup->test;
    FILE *line = fmemopen(text, size, "w");
    if (!line) return;
    fprintf(line, "%s %lldx%lldx%lld", test->name, (long long)test->m, (long long)test->n, (long long)test->k);
    if (test->batch != 1) fprintf(line, " batch=%lld", (long long)test->batch);
    fprintf(line, "%s%s%s", accuracies[test->accuracy], activations[test->activation], test->in_place ? " C=D" : "");
    if (test->ends) fprintf(line, " %s=%s", test->along_k ? "ends_of_k" : "ends", ends[test->ends]);
    if (test->a_rows) fprintf(line, " a_rows=%lld", (long long)test->a_rows);
    if (test->gate) fprintf(line, " gate=%s", test->gate == TILEMM_GATE_HALVES ? "halves" : "interleaved");
    if (test->modulus) fprintf(line, " modulus=%llu", (unsigned long long)test->modulus);
    for (const scaling_case *scaling = test->scalings; scaling < test->scalings + 2; scaling++)
        if (scaling->has_scale)
            fprintf(line, " %s_%s=%dx%d", operand_names[scaling - test->scalings],
                    scaling->has_zero ? "zeros" : "scales", scaling->block_lines, scaling->block_k);
    print_scalar(line, "alpha", &setup->problem.alpha, 1);
    print_scalar(line, "beta", &setup->problem.beta, 0);
    for (int operand = 0; operand < OPERANDS; operand++) {
        if (!has_memory(test, operand)) continue;
        const tilemm_matrix *matrix = &setup->operands[operand].place.matrix;
        const int64_t misalignment = matrix->offset * types[matrix->type].bytes % 16;
        fprintf(line, " %s=%s(%lld,%lld", operand_names[operand], types[matrix->type].name,
                (long long)matrix->row_stride, (long long)matrix->col_stride);
        if (test->batch != 1) fprintf(line, ",%lld", (long long)matrix->batch_stride);
        fprintf(line, ")%s%s", matrix->flags & TILEMM_CONJUGATE ? "*" : "", matrix->flags & TILEMM_HOST ? "host" : "");
        if (misalignment != 0) fprintf(line, "+%dB", (int)misalignment);
    }
    fclose(line);
}
