#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/output.h"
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

/* Touching a mapped page past the end of its file raises SIGBUS, in whichever thread does it. */
static void on_lost_page(int number) {
    static const char message[] = "tilemm mul: an input file shrank, or its disk failed, while it was in use\n";
    (void)number;
    cli_output_abort(message, sizeof message - 1);
}

static bool map_all(cli_source *source, int descriptor) {
    struct stat *file = &source->opened;
    if (fstat(descriptor, file) != 0 || !S_ISREG(file->st_mode) || lseek(descriptor, 0, SEEK_CUR) != 0) return false;
    void *mapping = mmap(NULL, (size_t)file->st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapping == MAP_FAILED) return false;
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_lost_page}, NULL);
    source->descriptor = descriptor;
    source->start = source->mapping = mapping;
    source->end = source->start + file->st_size;
    return true;
}

int cli_source_open(cli_source *source, const char *path) {
    const bool standard = !strcmp(path, "-");
    *source = (cli_source){.name = standard ? "standard input" : path};
    const int descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (descriptor < 0) return cli_fail("cannot read %s: %s", source->name, strerror(errno));
    if (map_all(source, descriptor)) return CLI_DONE;
    const int status = read_all(source, descriptor);
    close(descriptor);
    return status;
}

int cli_source_close(cli_source *source) {
    const struct stat then = source->opened;
    struct stat now = then;
    if (source->mapping) {
        fstat(source->descriptor, &now);
        close(source->descriptor);
        munmap(source->mapping, (size_t)then.st_size);
    }
    free(source->buffer);
    *source = (cli_source){.name = source->name};
    const bool same = now.st_size == then.st_size && !memcmp(&now.st_mtim, &then.st_mtim, sizeof now.st_mtim);
    return same ? CLI_DONE : cli_fail("%s changed while it was in use", source->name);
}

void cli_source_pass(cli_source *source, const char *at) {
    const size_t done = (size_t)(at - source->start);
    if (done < source->passed_bytes + PASS_BYTES) return;
    const size_t bytes = (done - source->passed_bytes) / PASS_BYTES * PASS_BYTES;
    if (source->mapping) madvise((char *)source->mapping + source->passed_bytes, bytes, MADV_DONTNEED);
    source->passed_bytes += bytes;
    cli_progress("reading", (double)done / (double)(source->end - source->start));
}

static int transcode(cli_source *source, const char *encoding) {
    size_t left = (size_t)(source->end - source->start), room = left / 2 * 3 + 1;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1) return cli_fail("%s is %s, which iconv cannot convert here", source->name, encoding);
    char *text = malloc(room), *to = text, *from = (char *)source->start;
    const int cause = !text ? ENOMEM : iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
    iconv_close(converter);
    const int status = cli_source_close(source);
    source->start = source->buffer = text;
    source->end = to;
    if (!cause) return status;
    return cli_fail("%s is %s, but %s", source->name, encoding,
                    cause == ENOMEM   ? "does not fit in memory"
                    : cause == EINVAL ? "ends inside a character"
                                      : "holds an invalid character");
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
        if (cli_opens_with(source->start, source->end, kinds[i].magic))
            return cli_fail("%s is %s", source->name, kinds[i].advice);
    const size_t size = (size_t)(source->end - source->start);
    if (memchr(source->start, 0, size < 512 ? size : 512))
        return cli_fail("%s is neither text nor a .npy file: it holds zero bytes", source->name);
    return CLI_DONE;
}

/* Numbers are ASCII in every encoding but these. Without a mark, UTF-16 shows in its characters' zero halves. */
static const char *wide_encoding(const char *at, ptrdiff_t size) {
    if (size >= 4 && (!memcmp(at, "\xff\xfe\0\0", 4) || !memcmp(at, "\0\0\xfe\xff", 4))) return "UTF-32";
    if (size >= 2 && (!memcmp(at, "\xff\xfe", 2) || !memcmp(at, "\xfe\xff", 2))) return "UTF-16";
    if (size >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1]) return at[0] ? "UTF-16LE" : "UTF-16BE";
    return NULL;
}

int cli_source_decode(cli_source *source) {
    const char *encoding = wide_encoding(source->start, source->end - source->start);
    if (encoding) CLI_TRY(transcode(source, encoding));
    while (cli_opens_with(source->start, source->end, "\xef\xbb\xbf")) source->start += 3;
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
