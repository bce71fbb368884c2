#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/matrix.h"

enum { PASS_BYTES = 4 << 20 }; /* a multiple of any page size */

static int read_all(cli_source *source, int descriptor) {
    size_t size = 0, capacity = 0;
    for (;;) {
        if (size == capacity) {
            capacity = capacity ? capacity + capacity / 2 : 1 << 16;
            void *grown = size < cli_memory_left() ? realloc(source->buffer, capacity) : NULL;
            if (!grown) return cli_fail("%s does not fit in memory", source->name);
            source->buffer = grown;
        }
        const ssize_t count = read(descriptor, (char *)source->buffer + size, capacity - size);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return cli_fail("cannot read %s: %s", source->name, strerror(errno));
        if (count > 0) size += (size_t)count;
        cli_progress("reading", -1);
    }
    source->start = source->buffer;
    source->end = source->start + size;
    return CLI_DONE;
}

static bool map_all(cli_source *source, int descriptor) {
    struct stat file;
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) || lseek(descriptor, 0, SEEK_CUR) != 0) return false;
    void *mapping = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapping == MAP_FAILED) return false;
    source->start = source->mapping = mapping;
    source->end = source->start + file.st_size;
    return true;
}

int cli_source_open(cli_source *source, const char *path) {
    const bool standard = !strcmp(path, "-");
    *source = (cli_source){.name = standard ? "standard input" : path};
    const int descriptor = standard ? STDIN_FILENO : open(path, O_RDONLY);
    if (descriptor < 0) return cli_fail("cannot read %s: %s", path, strerror(errno));
    const int status = map_all(source, descriptor) ? CLI_DONE : read_all(source, descriptor);
    if (!standard) close(descriptor);
    return status;
}

void cli_source_close(cli_source *source) {
    if (source->mapping) munmap(source->mapping, (size_t)(source->end - (char *)source->mapping));
    free(source->buffer);
    *source = (cli_source){.name = source->name};
}

void cli_source_pass(cli_source *source, const char *at) {
    const size_t done = (size_t)(at - source->start);
    if (done < source->passed_bytes + PASS_BYTES) return;
    const size_t bytes = (done - source->passed_bytes) / PASS_BYTES * PASS_BYTES;
    if (source->mapping) madvise((char *)source->mapping + source->passed_bytes, bytes, MADV_DONTNEED);
    source->passed_bytes += bytes;
    cli_progress("reading", (double)done / (double)(source->end - source->start));
}

/* Surrogates are encoded one by one: they can only be in labels, where their spelling does not matter. */
static char *put_utf8(char *to, uint32_t code) {
    if (code > 0xffff) code = 0xfffd;
    if (code >= 0x800) *to++ = (char)(0xe0 | code >> 12);
    if (code >= 0x80) *to++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
    *to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    return to;
}

static int transcode(cli_source *source, size_t unit_bytes, bool big_endian) {
    const size_t size = (size_t)(source->end - source->start);
    if (size % unit_bytes) return cli_fail("%s is UTF-%zu, but ends inside a character", source->name, 8 * unit_bytes);
    char *text = malloc(size / unit_bytes * 3 + 1), *to = text;
    if (!text) return cli_fail("%s does not fit in memory", source->name);
    for (const char *at = source->start; at < source->end; at += unit_bytes) {
        uint32_t code = 0;
        for (size_t i = 0; i < unit_bytes; i++) code = code << 8 | (uint8_t)at[big_endian ? i : unit_bytes - 1 - i];
        to = put_utf8(to, code);
    }
    cli_source_close(source);
    source->start = source->buffer = text;
    source->end = to;
    return CLI_DONE;
}

static bool opens_with(const cli_source *source, const char *bytes, size_t count) {
    return (size_t)(source->end - source->start) >= count && !memcmp(source->start, bytes, count);
}

static int refuse_binary(const cli_source *source) {
    static const struct {
        const char *magic, *advice;
    } kinds[] = {
        {"PK\3\4", "a zip archive, as .xlsx, .ods and .npz files are; save the matrix as CSV or .npy"},
        {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
        {"\x1f\x8b", "compressed; unpack it, or pipe it in through zcat and give - as the file"},
        {"MATLAB 5.0", "a MATLAB file; save the matrix as CSV"},
        {"\x89HDF", "an HDF5 file; save the matrix as .npy"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (opens_with(source, kinds[i].magic, strlen(kinds[i].magic)))
            return cli_fail("%s is %s", source->name, kinds[i].advice);
    const size_t size = (size_t)(source->end - source->start);
    if (memchr(source->start, 0, size < 512 ? size : 512))
        return cli_fail("%s is neither text nor a .npy file: it holds zero bytes", source->name);
    return CLI_DONE;
}

int cli_source_decode(cli_source *source) {
    /* Without a mark, UTF-16 shows in the zero halves of its first two characters. */
    const char *at = source->start;
    const bool unmarked = source->end - at >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1];
    if (opens_with(source, "\xff\xfe\0\0", 4) || opens_with(source, "\0\0\xfe\xff", 4))
        CLI_TRY(transcode(source, 4, !at[0]));
    else if (opens_with(source, "\xff\xfe", 2) || opens_with(source, "\xfe\xff", 2))
        CLI_TRY(transcode(source, 2, at[0] == '\xfe'));
    else if (unmarked)
        CLI_TRY(transcode(source, 2, !at[0]));
    while (opens_with(source, "\xef\xbb\xbf", 3)) source->start += 3;
    return refuse_binary(source);
}

cli_excerpt_text cli_excerpt(const char *start, const char *end) {
    cli_excerpt_text excerpt = {{0}};
    size_t count = (size_t)(end - start);
    if (count > sizeof excerpt.text - 4) {
        count = sizeof excerpt.text - 4;
        while (count && (start[count] & 0xc0) == 0x80) count--; /* not inside a character */
        memset(excerpt.text + count, '.', 3);
    }
    for (size_t i = 0; i < count; i++) {
        const bool printable = (uint8_t)start[i] >= ' ' && start[i] != 0x7f;
        excerpt.text[i] = printable ? start[i] : start[i] == '\t' || cli_is_newline(start[i]) ? ' ' : '?';
    }
    return excerpt;
}

void cli_note_at(const cli_source *source, long long line, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    cli_note("%s: line %lld: %s", source->name, line, message);
}

const char *cli_line_end(const cli_cursor *cursor) {
    const char *at = cursor->at;
    while (at < cursor->end && !cli_is_newline(*at)) at++;
    return at;
}

void cli_next_line(cli_cursor *cursor) {
    const char *at = cli_line_end(cursor);
    if (at < cursor->end) at += *at == '\r' && at + 1 < cursor->end && at[1] == '\n' ? 2 : 1;
    cursor->at = at;
    cursor->line++;
}
