// Splits text into cells, as a stream, since one row may hold a whole vector.
#include "cells.h"

#include "base/number_forms.h"
#include "base/text.h"

#include <stdlib.h>

// A table may have SPARE_ROWS and SPARE_CELLS beyond what the vector's length allows it.
enum { SPARE_ROWS = 1000, SPARE_CELLS = 1 << 20, CELLS_PER_VALUE = 32 };
enum { CELL_BYTES = 4096, TEXT_KEPT = 64, END = -1 };

typedef struct scanner {
    const warplog_byte_source *source;
    const vector_request *request;
    table *to;
    warplog_status status; // once it is a failure, the text is at its end
    bool has_ended, is_quoted;
    uint32_t line, blank_line;
    size_t bytes_read, at, filled, cell_bytes;
    char cell[CELL_BYTES + 1], block[1 << 16];
} scanner;

static bool is_blank(int c) {
    return c == ' ' || c == '\t';
}

static bool ends_line(int c) {
    return c == '\n' || c == '\r' || c == END;
}

// What may separate cells, from the weakest sign. A comma alone may be a decimal one.
typedef enum separator_sign {
    SIGN_BLANK,
    SIGN_BAR,
    SIGN_COMMA,
    SIGN_TAB,
    SIGN_COMMA_BLANK,
    SIGN_SEMICOLON
} separator_sign;

typedef struct line_summary {
    separator_sign sign;
    bool has_digit, has_word;
} line_summary;

static separator_sign sign_at(const char *at, const char *start, const char *end) {
    switch (*at) {
    case ';':
        return SIGN_SEMICOLON;
    case ',':
        return at + 1 < end && is_blank(at[1]) ? SIGN_COMMA_BLANK : SIGN_COMMA;
    case '\t':
        return at > start && at + 1 < end ? SIGN_TAB : SIGN_BLANK;
    case '|':
        return SIGN_BAR;
    default:
        return SIGN_BLANK;
    }
}

static line_summary summarize(const char *start, const char *end, bool decimal_comma) {
    line_summary line = {0};
    bool is_quoted = false;
    for (const char *at = start; at < end && (is_quoted || *at != '#'); ++at) {
        if (at == start && *at == '%') break;
        is_quoted ^= *at == '"';
        line.has_digit |= is_digit(*at);
        line.has_word |= !is_digit(*at) && !strchr("+-.eEdD \t,;|\"", *at);
        separator_sign sign = is_quoted ? SIGN_BLANK : sign_at(at, start, end);
        if (sign == SIGN_COMMA && decimal_comma) continue;
        if (sign > line.sign) line.sign = sign;
    }
    return line;
}

// Titles and headers have punctuation of their own, so lines of nothing but numbers decide. Where
// every row has a label, the last one does.
static char find_separator(const char *at, const char *end, bool decimal_comma) {
    separator_sign of_numbers = SIGN_BLANK, of_labelled = SIGN_BLANK;
    bool has_numbers = false;
    while (at < end) {
        const char *start = at;
        while (at < end && *at != '\n' && *at != '\r') at += 1;
        line_summary line = summarize(start, at, decimal_comma);
        if (line.has_digit && !line.has_word) {
            has_numbers = true;
            if (line.sign > of_numbers) of_numbers = line.sign;
        } else if (line.has_digit && (at < end || of_labelled == SIGN_BLANK)) {
            of_labelled = line.sign;
        }
        at += at < end;
    }
    return " |,\t,;"[has_numbers ? of_numbers : of_labelled];
}

static void fail(scanner *self, const char *problem) {
    if (self->status == WARPLOG_OK)
        self->status = BAD_FILE("%s:%u: %s", self->to->name, self->line, problem);
    self->has_ended = true;
    self->at = self->filled;
}

static void refill(scanner *self) {
    self->at = self->filled = 0;
    size_t got = 0;
    self->status = self->source->read(self->source->state, self->block, sizeof self->block, &got);
    self->has_ended = self->status != WARPLOG_OK || !got;
    if (self->has_ended) return;
    self->filled = got;
    self->bytes_read += got;
    if (memchr(self->block, 0, got))
        fail(self, "the file holds a zero byte, so it is no text; save it as text or .npy");
    if (self->bytes_read > TEXT_BYTES + TEXT_BYTES_PER_VALUE * self->to->cells.count)
        fail(self, "the text is past its limit of 16 MiB, and 256 bytes more for each cell");
}

static inline int peek(scanner *self) {
    if (self->at == self->filled && !self->has_ended) refill(self);
    return self->at < self->filled ? (unsigned char)self->block[self->at] : END;
}

static inline bool take(scanner *self, int c) {
    if (peek(self) != c) return false;
    self->at += 1;
    return true;
}

static inline void keep(scanner *self) {
    if (self->cell_bytes == CELL_BYTES)
        fail(self, "a cell is longer than 4096 bytes, or its quote is not closed");
    else
        self->cell[self->cell_bytes++] = self->block[self->at++];
}

// Keeps the bytes at hand that can end no cell, and peeks at the next.
static inline int keep_plain(scanner *self) {
    const char *from = self->block + self->at;
    char *to = self->cell + self->cell_bytes, separator = self->to->separator;
    size_t left = self->filled - self->at, room = CELL_BYTES - self->cell_bytes, count = 0;
    size_t most = left < room ? left : room;
    for (; count < most && from[count] > '#' && from[count] != separator; ++count)
        to[count] = from[count];
    self->at += count;
    self->cell_bytes += count;
    return peek(self);
}

static void skip_blanks(scanner *self) {
    while (take(self, ' ') || (self->to->separator != '\t' && take(self, '\t'))) continue;
}

// Leaves the separator, comment or line end that follows.
static void scan_cell(scanner *self) {
    char separator = self->to->separator;
    self->cell_bytes = 0;
    self->is_quoted = take(self, '"');
    if (self->is_quoted) {
        while (peek(self) != END && (!take(self, '"') || peek(self) == '"')) {
            self->line += peek(self) == '\n';
            if (peek(self) != END) keep(self);
        }
    }
    for (int c; !ends_line(c = keep_plain(self)) && c != separator; keep(self)) {
        if (separator == ' ' && c == '\t') break;
        if (c == '#' && self->cell_bytes && is_blank(self->cell[self->cell_bytes - 1])) break;
    }
}

static bool is_visible_ascii(char c) {
    return c > ' ' && c <= '~';
}

// Leaves out the blanks around a cell, no-break spaces too, a byte order mark and DOS's end mark.
static char *trim(char *start, char **end) {
    static const char *const marks[] = {" ", "\t", "\xc2\xa0", "\xef\xbb\xbf", "\x1a"};
    for (size_t i = 0; i < COUNT_OF(marks) && start < *end &&
                       !(is_visible_ascii(*start) && is_visible_ascii((*end)[-1]));) {
        size_t bytes = strlen(marks[i]);
        bool fits = (size_t)(*end - start) >= bytes;
        if (fits && memcmp(start, marks[i], bytes) == 0) {
            start += bytes;
            i = 0;
        } else if (fits && memcmp(*end - bytes, marks[i], bytes) == 0) {
            *end -= bytes;
            i = 0;
        } else {
            i += 1;
        }
    }
    return start;
}

static uint8_t spelling_of(const char *start, const char *end) {
    const char *digits = start + (*start == '-' || *start == '+'), *mark = skip_digits(digits, end);
    uint8_t three = digits == start && mark - digits == 3 ? SPELLED_THREE_DIGITS : 0;
    if (mark == end) return digits == start ? SPELLED_DIGITS | three : 0;
    if (*mark == '.')
        return three | SPELLED_POINT | (end - mark == 2 && mark[1] == '0' ? SPELLED_POINT_ZERO : 0);
    if (*mark != ',' || mark + 1 == end) return 0;
    bool is_grouped = mark > digits && mark - digits <= 3 && *digits != '0' && end - mark == 4 &&
                      skip_digits(mark + 1, end) == end;
    return three | SPELLED_COMMA | (is_grouped ? SPELLED_GROUPED : 0);
}

// The digits that end a name, as in N1 or run-2, or a date, are no number of their own.
static bool ends_in_number(const char *start, const char *end) {
    const char *digits = end;
    while (digits > start && is_digit(digits[-1])) digits -= 1;
    if (digits == end) return false;
    if (digits == start) return true;
    if (digits - start > 1 && strchr("-/", digits[-1]))
        return !is_letter(digits[-2]) && !is_digit(digits[-2]);
    return !is_letter(digits[-1]) && digits[-1] != '_';
}

static cell make_cell(scanner *self) {
    char *end = self->cell + self->cell_bytes, *start = trim(self->cell, &end);
    if (start == end) return (cell){.kind = CELL_EMPTY};
    if (end - start > 3 && memcmp(start, "\xe2\x88\x92", 3) == 0) { // the minus sign of typesetting
        start += 2;
        *start = '-';
    }
    cell made = {.kind = CELL_NUMBER, .spelling = spelling_of(start, end)};
    char *comma = made.spelling & SPELLED_COMMA ? memchr(start, ',', (size_t)(end - start)) : NULL;
    if (comma) *comma = '.';
    if (number_read_word(start, end, &made.value) == NUMBER_OK) return made;
    if (comma) *comma = ',';
    warplog_text *texts = &self->to->texts;
    made = (cell){.text_at = texts->length, .kind = CELL_TEXT};
    if (!self->is_quoted && ends_in_number(start, end)) made.spelling = SPELLED_ENDS_IN_NUMBER;
    warplog_append_string(texts, start, end - start < TEXT_KEPT ? (size_t)(end - start) : TEXT_KEPT,
                          WARPLOG_STYLE_BARE);
    warplog_append(texts, "", 1);
    return made;
}

// A spreadsheet's errors must not pass for comments.
static bool skip_comment(scanner *self) {
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#NUM!",
                                         "#REF!", "#NAME?",  "#NULL!"};
    if (peek(self) != '#' && peek(self) != '%') return false;
    self->cell_bytes = 0;
    while (self->cell_bytes < 8 && !ends_line(peek(self))) keep(self);
    self->cell[self->cell_bytes] = '\0';
    for (size_t i = 0; i < COUNT_OF(errors); ++i)
        if (strncmp(self->cell, errors[i], strlen(errors[i])) == 0)
            fail(self,
                 "a cell holds a spreadsheet's error, such as #N/A or #DIV/0!, and no number");
    while (!ends_line(peek(self))) self->at += 1;
    return true;
}

static warplog_status too_large(const scanner *self) {
    return BAD_FILE("%s:%u: the table is far larger than the vector of %lld that %s needs",
                    self->to->name, self->line, self->request->count, self->request->needed_by);
}

static warplog_status scan_row(scanner *self) {
    table *to = self->to;
    size_t count = (size_t)self->request->count;
    table_row row = {
        .first_cell = to->cells.count, .line = self->line, .blank_line = self->blank_line};
    do {
        bool is_after_blank = is_blank(peek(self));
        skip_blanks(self);
        if (skip_comment(self)) break;
        scan_cell(self);
        cell made = make_cell(self);
        made.is_after_blank = is_after_blank;
        if (to->cells.count > SPARE_CELLS + CELLS_PER_VALUE * count) return too_large(self);
        if (!ARRAY_ADD(&to->cells, made) || to->texts.failed) return no_memory();
        if (made.kind != CELL_EMPTY) row.width = (uint32_t)(to->cells.count - row.first_cell);
    } while (take(self, to->separator) || !ends_line(peek(self)));
    take(self, '\r');
    take(self, '\n');
    size_t scanned = to->cells.count - row.first_cell;
    if (scanned == 1 && self->is_quoted) row.width = 1;
    to->cells.count = row.first_cell + row.width;
    if (scanned) self->blank_line = row.width ? 0 : row.line;
    if (!row.width) return self->status;
    if (to->rows.count > count + SPARE_ROWS) return too_large(self);
    return ARRAY_ADD(&to->rows, row) ? self->status : no_memory();
}

warplog_status cells_read(const contents *file, const vector_request *request, table *to) {
    size_t mark = file->head_bytes >= 3 && memcmp(file->head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *to = (table){.name = file->source.name, .separator = request->separator};
    if (!to->separator)
        to->separator = find_separator(file->head + mark, file->head + file->head_bytes,
                                       request->decimal_comma);
    scanner self = {.source = &file->source, .request = request, .to = to, .line = 1};
    for (size_t i = 0; i < mark; ++i) take(&self, peek(&self));
    for (; peek(&self) != END; ++self.line) TRY(scan_row(&self));
    return self.status;
}

void cells_free(table *cells) {
    free(cells->cells.items);
    free(cells->rows.items);
    text_free(&cells->texts);
}
