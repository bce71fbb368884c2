#include "double.h"

#include <string.h>

#include "entries.h"

/* Every argument is an integer or a pointer, so each takes one register or one word of the stack. */
typedef uint64_t word;
#define WORDS(X)                                                                                                       \
    X(0)                                                                                                               \
    X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19) X(20) X(21)
#define PARAMETER(index) , word word##index
#define ARGUMENT(index) word##index,

static int note(struct cublasContext *handle, const char *name, const word *arguments) {
    handle->calls++;
    handle->release = RELEASE;
    handle->name = name;
    memcpy(handle->arguments, arguments, sizeof handle->arguments);
    return handle->status;
}

#define DEFINE(name, ...)                                                                                              \
    int name(struct cublasContext *handle WORDS(PARAMETER)) { return note(handle, #name, (word[]){WORDS(ARGUMENT)}); }
ENTRIES(DEFINE)
DEFINE(cublasLtMatmul, )

#define ACCESSORS(name, type, field)                                                                                   \
    int cublasSet##name(struct cublasContext *handle, type value) { return handle->field = value, 0; }                 \
    int cublasGet##name(struct cublasContext *handle, __typeof__(type) *value) { return *value = handle->field, 0; }
ACCESSORS(Stream_v2, void *, stream)
ACCESSORS(PointerMode_v2, int, pointer_mode)
ACCESSORS(MathMode, int, math_mode)
ACCESSORS(SmCountTarget, int, multiprocessors)
