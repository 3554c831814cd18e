#include "output.h"

#include "target.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int closed_pipe_status;
static atomic_bool progress_shown;
static atomic_bool has_piped; // a pager may have the terminal by now, so progress stays off it

static _Noreturn void run_out_of_memory(void) {
    fputs("logdump: out of memory\n", stderr);
    target_abandon();
    _exit(EXIT_USAGE);
}

static void put_arguments(warplog_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t room = 256, bytes = (size_t)vsnprintf(reserve(text, room), room, format, arguments);
    if (bytes >= room) vsnprintf(reserve(text, bytes + 1), bytes + 1, format, again);
    text->length += bytes;
    va_end(again);
}

static void say(const char *format, va_list arguments) {
    warplog_text words = {0}, line = {0};
    put_arguments(&words, format, arguments);
    put(&line, "logdump: ");
    warplog_append_string(&line, words.data, words.length, WARPLOG_STYLE_BARE);
    put(&line, "\n");
    try_flush(&line, STDERR_FILENO);
    free(words.data);
    free(line.data);
}

void remark(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    target_abandon();
    _exit(EXIT_USAGE);
}

void must(warplog_status status) {
    if (status != WARPLOG_OK) fail("%s", warplog_last_error());
}

void show_progress(const char *verb, int percent) {
    if (has_piped) return;
    fprintf(stderr, "\r%s: %d%%\033[K", verb, percent);
    progress_shown = true;
}

void show_work(const char *what) {
    if (!isatty(STDERR_FILENO)) return;
    fprintf(stderr, "\r%s...\033[K", what);
    progress_shown = true;
}

void hide_progress(void) {
    if (atomic_exchange(&progress_shown, false)) fputs("\r\033[K", stderr);
}

bool wants_colour(int fd) {
    const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(refused && *refused) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) run_out_of_memory();
    return memory;
}

char *copy_text(const char *text) {
    return memcpy(allocate(strlen(text) + 1, 1), text, strlen(text) + 1);
}

void *grow(void *items, size_t count, size_t size) {
    if (!(count & (count - 1))) items = reallocarray(items, count ? 2 * count : 1, size);
    if (!items) run_out_of_memory();
    memset((char *)items + count * size, 0, size);
    return items;
}

char *reserve(warplog_text *text, size_t bytes) {
    char *out = warplog_text_reserve(text, bytes);
    if (!out) run_out_of_memory();
    return out;
}

void put(warplog_text *text, const char *words) {
    warplog_append(text, words, strlen(words));
}

void put_format(warplog_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_arguments(text, format, arguments);
    va_end(arguments);
}

void put_text(warplog_text *text, const warplog_text *other) {
    if (other->failed) run_out_of_memory();
    warplog_append(text, other->data, other->length);
}

void put_safe(warplog_text *text, const char *untrusted) {
    warplog_append_string(text, untrusted, strlen(untrusted), WARPLOG_STYLE_BARE);
}

void put_json(warplog_text *text, const char *untrusted) {
    warplog_append_string(text, untrusted, strlen(untrusted), WARPLOG_STYLE_JSON);
}

void put_double(warplog_text *text, double value, warplog_style style) {
    static const warplog_type type = {"double", WARPLOG_KIND_FLOAT, sizeof value, 1, 1, 0, NULL};
    char *out = reserve(text, WARPLOG_SCALAR_TEXT_BYTES);
    text->length += (size_t)(warplog_write_scalar(out, &type, &value, style) - out);
}

void put_count(warplog_text *text, uint64_t count, const char *noun) {
    put_format(text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void put_seconds(warplog_text *text, int64_t time_ns) {
    put_format(text, "%.6f s", (double)time_ns * 1e-9);
}

void put_comma(warplog_text *text) {
    if (!text->length || !strchr("[{", text->data[text->length - 1])) put(text, ",");
}

void put_key(warplog_text *text, const char *key) {
    put_comma(text);
    put_json(text, key);
    put(text, ":");
}

void put_string_member(warplog_text *text, const char *key, const char *untrusted) {
    put_key(text, key);
    put_json(text, untrusted);
}

void put_integer_member(warplog_text *text, const char *key, int64_t number) {
    put_key(text, key);
    put_format(text, "%" PRId64, number);
}

void put_double_member(warplog_text *text, const char *key, double number) {
    put_key(text, key);
    put_double(text, number, WARPLOG_STYLE_JSON);
}

bool next_line(const warplog_text *lines, const char **line, size_t *length) {
    size_t start = *line ? (size_t)(*line - lines->data) + *length + 1 : 0;
    if (start >= lines->length) return false;
    *line = lines->data + start;
    *length = (size_t)((const char *)rawmemchr(*line, '\n') - *line);
    return true;
}

void put_lines(warplog_text *text, const char *before, const warplog_text *lines,
               const char *after) {
    size_t length = 0;
    for (const char *line = NULL; next_line(lines, &line, &length);)
        put_format(text, "%s%.*s%s", before, (int)length, line, after);
}

void put_lines_member(warplog_text *text, const char *key, const warplog_text *lines) {
    put_key(text, key);
    put(text, "[");
    size_t length = 0;
    for (const char *line = NULL; next_line(lines, &line, &length);) {
        put_comma(text);
        warplog_append_string(text, line, length, WARPLOG_STYLE_JSON);
    }
    put(text, "]");
}

static size_t characters(const char *text, size_t bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes; ++i) count += (text[i] & 0xc0) != 0x80;
    return count;
}

void put_table(warplog_text *text, warplog_text *rows, const char *sides) {
    enum { MAX_COLUMNS = 16, MAX_WIDTH = 60 };
    size_t widths[MAX_COLUMNS] = {0};
    for (int writing = 0; writing < 2; ++writing) {
        size_t column = 0;
        for (const char *cell = warplog_text_terminate(rows); *cell;) {
            size_t bytes = strcspn(cell, "\t\n"), width = characters(cell, bytes);
            bool last = cell[bytes] != '\t', right = sides[column] == 'r';
            if (width > widths[column] && width <= MAX_WIDTH) widths[column] = width;
            int gap = width < widths[column] ? (int)(widths[column] - width) : 0;
            if (writing)
                put_format(text, "%*s%.*s%*s", right ? gap : 0, "", (int)bytes, cell,
                           last ? 0 : 2 + (right ? 0 : gap), "");
            if (writing && last) put(text, "\n");
            column = last ? 0 : column + 1;
            cell += bytes + (cell[bytes] != 0);
        }
    }
    free(take_text(rows));
}

char *take_text(warplog_text *text) {
    *reserve(text, 1) = 0;
    char *data = text->data;
    *text = (warplog_text){0};
    return data;
}

bool try_flush(warplog_text *text, int fd) {
    if (text->failed) run_out_of_memory();
    size_t length = text->length;
    text->length = 0;
    struct stat status;
    if (length && !has_piped && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        has_piped = true;
    if (progress_shown && length && (has_piped || isatty(fd))) hide_progress();
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, text->data + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

void flush(warplog_text *text, int fd) {
    if (try_flush(text, fd)) return;
    if (errno != EPIPE) fail("cannot write the output: %s", strerror(errno));
    hide_progress();
    _exit(closed_pipe_status);
}

void set_closed_pipe_status(int status) {
    closed_pipe_status = status;
}

void print(warplog_text *text) {
    flush(text, STDOUT_FILENO);
    free(take_text(text));
}
