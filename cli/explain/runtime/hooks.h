/* The functions that g++ calls from code built with -fsanitize=thread and -fsanitize-coverage=trace-pc. They stand in
 * for the sanitizer's library, and are compiled on their own, as optimised C, since nearly all calls end here. */
#include "port.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

static inline void touch(const void *pointer, int bytes, int flags, uintptr_t pc) {
    explain_port *port = EXPLAIN_PORT;
    port->last_access = pc;
    if ((uintptr_t)pointer - port->arena < port->arena_bytes) port->access((uintptr_t)pointer, bytes, flags, pc);
}

/* A struct too large or too loosely aligned for one instruction moves in pieces. g++ does not pass its alignment on,
 * but one of 16 bytes or less would not be here if it were aligned to its size. */
static void touch_range(const char *pointer, size_t bytes, int flags, uintptr_t pc) {
    size_t piece = bytes > 16 ? 16 : bytes > 4 ? 4 : bytes > 2 ? 2 : 1;
    while (((uintptr_t)pointer | bytes) % piece) piece /= 2;
    for (size_t at = 0; at < bytes; at += piece) touch(pointer + at, (int)piece, flags | EXPLAIN_PIECE, pc);
}

#define WIDTH(bytes)                                                                                                   \
    void __tsan_read##bytes(void *pointer) { touch(pointer, bytes, EXPLAIN_LOAD, CALLER); }                            \
    void __tsan_write##bytes(void *pointer) { touch(pointer, bytes, EXPLAIN_STORE, CALLER); }                          \
    void __tsan_volatile_read##bytes(void *pointer) { touch(pointer, bytes, EXPLAIN_VOLATILE, CALLER); }               \
    void __tsan_volatile_write##bytes(void *pointer) {                                                                 \
        touch(pointer, bytes, EXPLAIN_STORE | EXPLAIN_VOLATILE, CALLER);                                               \
    }
WIDTH(1)
WIDTH(2)
WIDTH(4)
WIDTH(8)
WIDTH(16)

void __tsan_read_range(void *pointer, size_t bytes) { touch_range(pointer, bytes, EXPLAIN_LOAD, CALLER); }
void __tsan_write_range(void *pointer, size_t bytes) { touch_range(pointer, bytes, EXPLAIN_STORE, CALLER); }

void __tsan_init(void) {}
void __tsan_vptr_update(void *slot, void *value) { (void)slot, (void)value; }

/* A function's last basic block may be announced after its exit. Its stack pointer tells it from the caller's. */
static void *ended_frame;

void __tsan_func_entry(void *caller) {
    ended_frame = NULL;
    EXPLAIN_PORT->enter((uintptr_t)caller);
}

void __tsan_func_exit(void) {
    ended_frame = __builtin_dwarf_cfa();
    EXPLAIN_PORT->leave();
}

/* Called at the start of each basic block. Unoptimised code keeps the source's order, so only a loop goes backwards. */
void __sanitizer_cov_trace_pc(void) {
    explain_port *port = EXPLAIN_PORT;
    if (__builtin_dwarf_cfa() == ended_frame) return;
    const uintptr_t from = port->last_block;
    port->last_block = CALLER;
    if (CALLER <= from) port->loop(from);
}

/* From -fsanitize=bounds, which guards a private array where it is indexed by name. */
typedef struct {
    const char *file;
    uint32_t line, column;
    const struct {
        uint16_t kind, info;
        char name[];
    } * array, *index;
} bounds_check;

void __ubsan_handle_out_of_bounds(const bounds_check *check, long index) {
    EXPLAIN_PORT->last_access = CALLER;
    EXPLAIN_PORT->bad_index(check->array->name, check->index->info == 11 /* int */ ? (int)index : index);
}

void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
    (void)file, (void)line, (void)function;
    EXPLAIN_PORT->last_access = CALLER;
    EXPLAIN_PORT->trap(condition);
    __builtin_unreachable();
}
