#include "staging/pack.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/threads.h"

enum {
    PIECE_BYTES = 128 << 10, /* enough to be worth a thread */
    HUGE_PAGE_BYTES = 2 << 20
};

typedef struct {
    char *start;
    int64_t stride[TM_AXES]; /* bytes */
} side;

typedef struct {
    side to, from;
    int64_t count[TM_AXES], element_bytes;
    _Atomic int64_t elements_taken;
} transfer;

static inline void copy_each(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                             size_t bytes) {
    for (int64_t at = 0; at < count; at++) memcpy(to + at * to_stride, from + at * from_stride, bytes);
}

static void copy_run(const transfer *of, char *to, const char *from, int64_t count) {
    const int64_t to_stride = of->to.stride[TM_ELEMENTS], from_stride = of->from.stride[TM_ELEMENTS];
    if (to_stride == from_stride) {
        memcpy(to, from, (size_t)(count * of->element_bytes));
        return;
    }
    switch (of->element_bytes) { /* a constant size makes each memcpy one move */
    case 1: copy_each(to, to_stride, from, from_stride, count, 1); break;
    case 2: copy_each(to, to_stride, from, from_stride, count, 2); break;
    case 4: copy_each(to, to_stride, from, from_stride, count, 4); break;
    case 8: copy_each(to, to_stride, from, from_stride, count, 8); break;
    default: copy_each(to, to_stride, from, from_stride, count, 16); break;
    }
}

static char *address_of(const side *in, const int64_t at[TM_AXES]) {
    return in->start + at[0] * in->stride[0] + at[1] * in->stride[1] + at[2] * in->stride[2];
}

static void copy_piece(const transfer *of, int64_t first, int64_t left) {
    const int64_t lines = of->count[TM_LINES], width = of->count[TM_ELEMENTS];
    int64_t at[TM_AXES] = {first / width / lines, first / width % lines, first % width};
    while (left > 0) {
        const int64_t count = tm_min(left, width - at[TM_ELEMENTS]);
        copy_run(of, address_of(&of->to, at), address_of(&of->from, at), count);
        left -= count;
        at[TM_ELEMENTS] = 0;
        if (++at[TM_LINES] < lines) continue;
        at[TM_LINES] = 0;
        at[TM_MATRICES]++;
    }
}

static int64_t count_elements(const transfer *of) { return of->count[0] * of->count[1] * of->count[2]; }

/* Workers take runs of elements as they come free, so one that is late delays nobody. */
static void copy_pieces(void *context, int worker, int workers) {
    (void)worker, (void)workers;
    transfer *of = context;
    const int64_t total = count_elements(of), piece = PIECE_BYTES / of->element_bytes;
    for (int64_t first; (first = atomic_fetch_add(&of->elements_taken, piece)) < total;)
        copy_piece(of, first, tm_min(piece, total - first));
}

static bool continues_line(const transfer *of, int axis) {
    const int64_t width = of->count[TM_ELEMENTS];
    return of->count[axis] == 1 || (of->to.stride[axis] == width * of->to.stride[TM_ELEMENTS] &&
                                    of->from.stride[axis] == width * of->from.stride[TM_ELEMENTS]);
}

static void run_transfer(transfer *of, int threads) {
    const int64_t bytes = count_elements(of) * of->element_bytes;
    for (int axis = TM_LINES; axis >= TM_MATRICES && continues_line(of, axis); axis--) {
        of->count[TM_ELEMENTS] *= of->count[axis];
        of->count[axis] = 1;
    }
    tm_share((int)tm_max(1, tm_min(threads, bytes / PIECE_BYTES)), copy_pieces, of);
}

static transfer packing(const tm_mirror *mirror, tm_box chunk, char *buffer) {
    transfer result = {.to.start = buffer, .from.start = mirror->host};
    result.element_bytes = mirror->device_stride[TM_ELEMENTS];
    for (int axis = 0; axis < TM_AXES; axis++) {
        result.count[axis] = chunk.count[axis];
        result.to.stride[axis] = mirror->device_stride[axis];
        result.from.stride[axis] = mirror->host_stride[axis];
    }
    result.from.start = address_of(&result.from, chunk.start);
    return result;
}

void tm_pack_chunk(const tm_mirror *mirror, tm_box chunk, char *buffer, int threads) {
    transfer forward = packing(mirror, chunk, buffer);
    run_transfer(&forward, threads);
}

void tm_unpack_chunk(const tm_mirror *mirror, tm_box chunk, char *buffer, int threads) {
    const transfer forward = packing(mirror, chunk, buffer);
    transfer back = forward;
    back.to = forward.from;
    back.from = forward.to;
    run_transfer(&back, threads);
}

static void fault_in_pages(void *context, int worker, int workers) {
    (void)worker, (void)workers;
#ifdef MADV_POPULATE_WRITE
    transfer *of = context;
    const int64_t lines = of->count[TM_LINES], width = of->count[TM_ELEMENTS];
    const uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (int64_t at;
         (at = atomic_fetch_add(&of->elements_taken, HUGE_PAGE_BYTES / of->element_bytes)) < count_elements(of);) {
        char *element = address_of(&of->from, (int64_t[]){at / width / lines, at / width % lines, at % width});
        (void)madvise(element - (uintptr_t)element % page_bytes, page_bytes, MADV_POPULATE_WRITE);
    }
#else
    (void)context;
#endif
}

void tm_fault_in(const tm_mirror *mirror, int threads) {
    transfer all = packing(mirror, (tm_box){.count = {mirror->count[0], mirror->count[1], mirror->count[2]}}, NULL);
    const int64_t wanted = tm_min(threads, mirror->bytes / HUGE_PAGE_BYTES);
    if (wanted > 1) tm_share((int)wanted, fault_in_pages, &all);
}
