/* The report as one HTML page, with inline SVG and no script. */
#include "explain/report/findings.h"

extern const char explain_page_css[];

enum { CELL = 30, ROW = 20, MARGIN = 86, MOST_PICTURES = 48 };

static void print_escaped_part(const char *text, size_t length, FILE *to) {
    for (const char *c = text; c < text + length; c++) {
        if (strchr("<>&\"'", *c))
            fputs(*c == '<' ? "&lt;" : *c == '>' ? "&gt;" : *c == '&' ? "&amp;" : *c == '"' ? "&quot;" : "&#39;", to);
        else if ((unsigned char)*c >= ' ' || *c == '\t' || *c == '\n')
            fputc(*c, to);
    }
}

static void print_between(const char *before, const char *text, const char *after, FILE *to) {
    fputs(before, to);
    print_escaped_part(text, strlen(text), to);
    fputs(after, to);
}

/* ---- The source ---- */

static void print_fault(const explain_finding *fault, FILE *to) {
    fprintf(to, "<div class=fault><b><a href=\"#line-%d-%d\">line %d</a>, %s:</b> ", fault->file, fault->line,
            fault->line, fault->kind);
    print_between("", fault->message, "</div>\n", to);
}

static bool has_lanes(const explain_access *access) { return access->worst->round_count; }

static void print_access(const explain_findings *findings, int index, bool links, FILE *to) {
    const explain_access *access = &findings->accesses[index];
    char text[256];
    explain_describe_access(findings, access, text, sizeof text);
    print_between(access->remedy[0] ? "<div class=slow>" : "<div class=good>", text, "", to);
    if (links && index < MOST_PICTURES && has_lanes(access)) fprintf(to, " <a href=\"#lanes-%d\">lanes</a>", index);
    if (access->remedy[0]) print_between("<br><b>Remedy:</b> ", access->remedy, "", to);
    fputs("</div>\n", to);
}

/* Prints the notes on one line, or only counts them if `to` is NULL. Line 0 stands for any. */
static int print_notes(const explain_findings *findings, int file, int line, FILE *to) {
    int count = 0;
    for (int i = 0; i < findings->access_count; i++) {
        if (findings->accesses[i].file != file || (line && findings->accesses[i].line != line)) continue;
        if (to) print_access(findings, i, true, to);
        count++;
    }
    for (const explain_finding *fault = findings->faults; fault < findings->faults + findings->fault_count; fault++) {
        if (fault->file != file || (line && fault->line != line)) continue;
        if (to) print_fault(fault, to);
        count++;
    }
    return count;
}

static void print_source(const explain_findings *findings, int file, FILE *to) {
    print_between("<h3>", findings->files->paths[file], "</h3>\n<table class=source>\n", to);
    int line = 1;
    for (const char *text = findings->sources[file]; *text; line++) {
        const size_t length = strcspn(text, "\n");
        const bool is_marked = print_notes(findings, file, line, NULL);
        fprintf(to, "<tr id=\"line-%d-%d\"><th>%d<td%s>", file, line, line, is_marked ? " class=marked" : "");
        print_escaped_part(text, length, to);
        fputs(is_marked ? "\n<tr><th><td style=\"white-space:normal\">" : "\n", to);
        print_notes(findings, file, line, to);
        text += length + (text[length] == '\n');
    }
    fputs("</table>\n", to);
}

/* ---- Lanes against banks and sectors ---- */

/* Some bytes that one or more lanes touch, and where they are drawn. */
typedef struct {
    int64_t offset;
    int row, first_lane, lane_count;
    bool is_extra;
} piece;

static int add_piece(piece *pieces, int from, int count, int64_t offset, int lane) {
    for (int i = from; i < count; i++) {
        if (pieces[i].offset != offset) continue;
        pieces[i].lane_count++;
        return count;
    }
    pieces[count] = (piece){.offset = offset, .first_lane = lane, .lane_count = 1};
    return count + 1;
}

static void open_picture(int width, int height, const char *label, FILE *to) {
    fprintf(to, "<svg role=img aria-label=\"%s\" width=%d height=%d viewBox=\"0 0 %d %d\">\n", label, width, height,
            width, height);
}

static void print_piece(const piece *item, int x, int y, int width, FILE *to) {
    fprintf(to, "<g><title>byte %lld: lane %d and %d more</title><rect class=%s x=%d y=%d width=%d height=%d />",
            (long long)item->offset, item->first_lane, item->lane_count - 1, item->is_extra ? "extra" : "used", x, y,
            width, ROW);
    if (width >= 12)
        fprintf(to, "<text x=%d y=%d>%d%s</text>", x + width / 2, y + 14, item->first_lane,
                item->lane_count > 1 ? "+" : "");
    fputs("</g>\n", to);
}

static void print_banks(const explain_access *access, FILE *to) {
    const int64_t *offsets = access->worst->worst, period = (int64_t)access->request.banks * EXPLAIN_BANK_BYTES;
    const int group = explain_group_lanes(access->request, offsets);
    const int bytes = access->request.bytes < EXPLAIN_BANK_BYTES ? EXPLAIN_BANK_BYTES : access->request.bytes;
    piece pieces[EXPLAIN_WARP];
    int count = 0, rows = 0;
    for (int first = 0; first < EXPLAIN_WARP; first += group) {
        const int from = count, top = rows;
        for (int lane = first; lane < first + group; lane++)
            if (offsets[lane] != EXPLAIN_IDLE) count = add_piece(pieces, from, count, offsets[lane] & -bytes, lane);
        for (int i = from; i < count; i++) {
            pieces[i].row = top;
            for (int j = from; j < i; j++) pieces[i].row += (pieces[i].offset - pieces[j].offset) % period == 0;
            pieces[i].is_extra = pieces[i].row > top;
            if (pieces[i].row >= rows) rows = pieces[i].row + 1;
        }
    }
    open_picture(MARGIN + access->request.banks * CELL + 2, (rows + 1) * ROW + 2, "lanes against banks", to);
    fprintf(to, "<text class=right x=%d y=14>bank</text>", MARGIN - 6);
    for (int bank = 0; bank < access->request.banks; bank++)
        fprintf(to, "<text x=%d y=14>%d</text><rect x=%d y=%d width=%d height=%d />\n", MARGIN + bank * CELL + CELL / 2,
                bank, MARGIN + bank * CELL, ROW, CELL, rows * ROW);
    for (int row = 1; row <= rows; row++)
        fprintf(to, "<text class=right x=%d y=%d>wavefront %d</text>\n", MARGIN - 6, row * ROW + 14, row);
    for (const piece *item = pieces; item < pieces + count; item++)
        print_piece(item, MARGIN + (int)(item->offset & (period - 1)) / EXPLAIN_BANK_BYTES * CELL,
                    (item->row + 1) * ROW, bytes / EXPLAIN_BANK_BYTES * CELL, to);
    fputs("</svg>\n", to);
}

static void print_sectors(const explain_access *access, FILE *to) {
    enum { PER_ROW = 4, BYTE = 7, WIDTH = EXPLAIN_SECTOR_BYTES * BYTE + 24, HEIGHT = 2 * ROW };
    const int64_t *offsets = access->worst->worst;
    piece pieces[EXPLAIN_WARP], sectors[EXPLAIN_WARP];
    int count = 0, sector_count = 0;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        if (offsets[lane] == EXPLAIN_IDLE) continue;
        count = add_piece(pieces, 0, count, offsets[lane], lane);
        sector_count = add_piece(sectors, 0, sector_count, offsets[lane] & -EXPLAIN_SECTOR_BYTES, lane);
    }
    const bool is_wasteful = sector_count > explain_count(access->request, offsets).ideal;
    open_picture(PER_ROW * WIDTH, (sector_count + PER_ROW - 1) / PER_ROW * HEIGHT + 2, "lanes against sectors", to);
    for (int i = 0; i < sector_count; i++) {
        const int x = 1 + i % PER_ROW * WIDTH, y = i / PER_ROW * HEIGHT + ROW;
        fprintf(to, "<text class=left x=%d y=%d>sector %d, at byte %lld</text><rect x=%d y=%d width=%d height=%d />\n",
                x, y - 4, i + 1, (long long)sectors[i].offset, x, y, EXPLAIN_SECTOR_BYTES * BYTE, ROW);
        for (piece *item = pieces; item < pieces + count; item++) {
            item->is_extra = is_wasteful;
            if ((item->offset & -EXPLAIN_SECTOR_BYTES) == sectors[i].offset)
                print_piece(item, x + (int)(item->offset - sectors[i].offset) * BYTE, y, access->request.bytes * BYTE,
                            to);
        }
    }
    fputs("</svg>\n", to);
}

static void print_lanes(const explain_findings *findings, FILE *to) {
    fputs("<h2>Lanes against banks and sectors</h2>\n<p class=quiet>The worst request of each access. A number is a "
          "lane; + means that others use the same bytes. A bank serves one word in each wavefront. A sector's 32 bytes "
          "move whole, the white ones unused. The two ends of a cp.async are drawn apart, and may cost more "
          "together.</p>\n",
          to);
    for (int i = 0; i < findings->access_count && i < MOST_PICTURES; i++) {
        const explain_access *access = &findings->accesses[i];
        if (!has_lanes(access)) continue;
        fprintf(to, "<h3 id=\"lanes-%d\"><a href=\"#line-%d-%d\">Line %d</a></h3>\n", i, access->file, access->line,
                access->line);
        print_access(findings, i, false, to);
        (access->request.space == EXPLAIN_SHARED ? print_banks : print_sectors)(access, to);
    }
    if (findings->access_count > MOST_PICTURES) fprintf(to, "<p>Only the first %d are drawn.</p>\n", MOST_PICTURES);
}

/* ---- Tiles ---- */

static int recorded_phases(const explain_walk *walk) {
    return walk->phase_count < EXPLAIN_MOST_PHASES ? (int)walk->phase_count : EXPLAIN_MOST_PHASES;
}

static void print_matrix(const explain_launch *launch, const explain_walk *walk, int role, double scale, FILE *to) {
    enum { PITCH = 340, TOP = 26 };
    const explain_extent stored = explain_stored_extent(launch, (explain_role)role);
    const long long rows = stored.rows, columns = stored.columns;
    const int left = 1 + role * PITCH;
    fprintf(to,
            "<text class=\"left title\" x=%d y=16>%c: %lld x %lld</text><rect x=%d y=%d width=%.2f height=%.2f />\n",
            left, 'A' + role, rows, columns, left, TOP, (double)columns * scale + 1, (double)rows * scale + 1);
    for (int step = 0, drawn = 0; step < recorded_phases(walk); step++) {
        const explain_box *box = &walk->phases[step].boxes[role];
        if (!box->is_touched) continue;
        fprintf(to,
                "<rect class=tile%d x=%.2f y=%.2f width=%.2f height=%.2f><title>step %d: offset %lld</title></rect>\n",
                drawn ? 2 - drawn % 2 : 0, left + (double)box->left * scale, TOP + (double)box->top * scale,
                (double)(box->right - box->left + 1) * scale + 1, (double)(box->bottom - box->top + 1) * scale + 1,
                step + 1, (long long)box->first);
        drawn++;
    }
}

static void print_steps(const explain_launch *launch, const explain_walk *walk, FILE *to) {
    enum { FIRST_SHOWN = 4, LAST_SHOWN = 2 };
    const int count = recorded_phases(walk), last_shown = walk->phase_count > (unsigned)count ? 1 : LAST_SHOWN;
    fputs("<table class=steps><tr><th>step<th>barriers before<th>A<th>B<th>C\n", to);
    for (int step = 0; step < count; step++) {
        if (step >= FIRST_SHOWN && step < count - last_shown) {
            if (step == FIRST_SHOWN) fputs("<tr><td colspan=5>&hellip;\n", to);
            continue;
        }
        fprintf(to, "<tr><td>%llu<td>%llu", step + 1 == count ? (unsigned long long)walk->phase_count : step + 1ull,
                (unsigned long long)walk->phases[step].barriers);
        for (int role = EXPLAIN_A; role <= EXPLAIN_C; role++) {
            const explain_box *box = &walk->phases[step].boxes[role];
            const long long columns = explain_stored_extent(launch, (explain_role)role).columns, first = box->first;
            fputs("<td>", to);
            if (box->is_touched)
                fprintf(to, "rows %lld&ndash;%lld, columns %lld&ndash;%lld<br>offset %lld = %lld &times; %lld + %lld",
                        (long long)box->top, (long long)box->bottom, (long long)box->left, (long long)box->right, first,
                        first / columns, columns, first % columns);
        }
        fputc('\n', to);
    }
    fputs("</table>\n", to);
}

static void print_tiles(const explain_findings *findings, FILE *to) {
    enum { SIDE = 310 };
    const explain_launch *launch = findings->launch;
    const explain_trace *trace = findings->trace;
    fprintf(to, "<h2>The tiles that a block touches</h2>\n<p class=quiet>%s</p>\n",
            launch->m ? "One step for each stretch between barriers that touches A, B or C. The first tile is red, and "
                        "later ones alternate in blue. An offset counts elements: row &times; row length + column."
                      : "Give --shape, and A, B and C in --args, to see them.");
    const int64_t tallest = launch->m > launch->k ? launch->m : launch->k,
                  longest = tallest > launch->n ? tallest : launch->n;
    for (const explain_walk *walk = trace->walks; walk < trace->walks + trace->walk_count; walk++) {
        if (!walk->phase_count) continue;
        const double scale = SIDE / (double)longest;
        fprintf(to, "<h3>Block %s</h3>\n",
                explain_place_label(explain_block_place(launch, walk->block, 0), launch->geometry.grid).text);
        open_picture(1000, 30 + (int)(scale * (double)(launch->by_columns ? longest : tallest)), "tiles of A, B and C",
                     to);
        for (int role = EXPLAIN_A; role <= EXPLAIN_C; role++) print_matrix(launch, walk, role, scale, to);
        fputs("</svg>\n", to);
        print_steps(launch, walk, to);
    }
}

void explain_print_page(const explain_findings *findings, FILE *to) {
    char text[PATH_MAX + 2048];
    print_between("<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport "
                  "content=\"width=device-width, initial-scale=1\">\n<title>tilemm explain: ",
                  findings->launch->kernel, "</title>\n", to);
    fprintf(to, "<style>\n%s</style>\n", explain_page_css);
    print_between("<h1>", findings->launch->kernel, "</h1>\n", to);
    explain_describe_launch(findings, text, sizeof text);
    print_between("<p>", text, "</p>\n", to);
    if (findings->trace->product[0]) print_between("<p>Product: ", findings->trace->product, ".</p>\n", to);
    if (!findings->fault_count) fputs("<div class=good>No faults.</div>\n", to);
    for (int i = 0; i < findings->fault_count; i++) print_fault(&findings->faults[i], to);
    if (findings->ranked_count) fputs("<h2>The lines that cost most</h2>\n", to);
    for (int i = 0; i < findings->ranked_count; i++) {
        const explain_access *access = findings->ranked[i];
        fprintf(to, "<div class=slow><b>%d. <a href=\"#line-%d-%d\">line %d</a>:</b> ", i + 1, access->file,
                access->line, access->line);
        explain_describe_rank(findings, access, text, sizeof text);
        print_between("", text, "", to);
        print_between("<br><b>Remedy:</b> ", access->remedy, "</div>\n", to);
    }
    explain_describe_resources(findings, text, sizeof text);
    if (text[0]) print_between("<p>", text, "</p>\n", to);
    explain_describe_timing(findings, text, sizeof text);
    if (text[0]) print_between("<pre>", text, "</pre>\n", to);
    explain_describe_blocks(findings, text, sizeof text);
    print_between("<p class=quiet>", text, "</p>\n", to);
    print_between("<p class=quiet>", explain_caveat(findings), "</p>\n", to);
    fputs("<h2>Source</h2>\n", to);
    for (int file = 0; file < findings->files->count; file++)
        if (findings->sources[file] && print_notes(findings, file, 0, NULL)) print_source(findings, file, to);
    print_lanes(findings, to);
    print_tiles(findings, to);
    fputs("</html>\n", to);
}
