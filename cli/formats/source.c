#include "formats/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/options.h"
#include "common/output.h"
#include "formats/matrix.h"

enum { PASS_BYTES = 4 << 20 }; /* a multiple of any page size */

static int read_all(cli_source *source, int descriptor) {
    size_t size = 0, capacity = 0;
    for (;;) {
        if (size == capacity) {
            capacity = capacity ? capacity + capacity / 2 : 1 << 16;
            void *grown = size < cli_memory_left() ? realloc(source->buffer, capacity) : NULL;
            if (!grown) return cli_no_memory(source);
            source->buffer = grown;
        }
        const ssize_t count = read(descriptor, (char *)source->buffer + size, capacity - size);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return cli_fail("cannot read %s: %s", source->name, strerror(errno));
        if (count > 0) size += (size_t)count;
        cli_progress("reading", -1);
    }
    source->text = (cli_text){source->buffer, (char *)source->buffer + size};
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
    source->mapping = mapping;
    source->text = (cli_text){mapping, (char *)mapping + file->st_size};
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
    const size_t done = (size_t)(at - source->text.at);
    if (done < source->passed_bytes + PASS_BYTES) return;
    const size_t bytes = (done - source->passed_bytes) / PASS_BYTES * PASS_BYTES;
    if (source->mapping) madvise((char *)source->mapping + source->passed_bytes, bytes, MADV_DONTNEED);
    source->passed_bytes += bytes;
    cli_progress("reading", (double)done / (double)cli_size(source->text));
}

static int transcode(cli_source *source, const char *encoding) {
    size_t left = cli_size(source->text), room = left / 2 * 3 + 1;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1) return cli_fail("%s is %s, which iconv cannot convert here", source->name, encoding);
    char *text = malloc(room), *to = text, *from = (char *)source->text.at;
    const int cause = !text ? ENOMEM : iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
    iconv_close(converter);
    const int status = cli_source_close(source);
    source->buffer = text;
    source->text = (cli_text){text, to};
    if (cause == ENOMEM) return cli_no_memory(source);
    const char *fault = cause == EINVAL ? "ends inside a character" : "holds an invalid character";
    return cause ? cli_fail("%s is %s, but %s", source->name, encoding, fault) : status;
}

/* Numbers are ASCII in every encoding but these. Without a mark, UTF-16 shows in its characters' zero halves. */
static const char *wide_encoding(const char *at, size_t size) {
    if (size >= 4 && (!memcmp(at, "\xff\xfe\0\0", 4) || !memcmp(at, "\0\0\xfe\xff", 4))) return "UTF-32";
    if (size >= 2 && (!memcmp(at, "\xff\xfe", 2) || !memcmp(at, "\xfe\xff", 2))) return "UTF-16";
    if (size >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1]) return at[0] ? "UTF-16LE" : "UTF-16BE";
    return NULL;
}

int cli_source_decode(cli_source *source) {
    static const char *const advice[][2] = {
        {"PK\3\4", "a zip archive, as .xlsx, .ods and .npz files are; save the matrix as CSV or .npy"},
        {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
        {"\x1f\x8b", "compressed; unpack it, or pipe it in through zcat and give - as the file"},
        {"MATLAB 5.0", "a MATLAB file; save the matrix as CSV"},
        {"\x89HDF", "an HDF5 file; save the matrix as .npy"},
    };
    const char *encoding = wide_encoding(source->text.at, cli_size(source->text));
    if (encoding) CLI_TRY(transcode(source, encoding));
    while (cli_opens_with(source->text, "\xef\xbb\xbf")) source->text.at += 3;
    for (size_t i = 0; i < CLI_COUNT(advice); i++)
        if (cli_opens_with(source->text, advice[i][0])) return cli_fail("%s is %s", source->name, advice[i][1]);
    if (!memchr(source->text.at, 0, MIN(cli_size(source->text), 512))) return CLI_DONE;
    return cli_fail("%s is neither text nor a .npy file: it holds zero bytes", source->name);
}

long long cli_line_number(const cli_source *source, const char *at) {
    long long line = 1;
    for (cli_text rest = {source->text.at, at}; cli_take_line(&rest).end < at;) line++;
    return line;
}

void cli_note_at(const cli_source *source, const char *at, const char *format, ...) {
    char message[512];
    const int used = at ? sprintf(message, "line %lld: ", cli_line_number(source, at)) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    cli_note("%s: %s", source->name, message);
}
