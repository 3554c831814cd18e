// What the tool says and writes. Memory that cannot be had, or a write that fails, ends it.
#ifndef LOGDUMP_OUTPUT_H
#define LOGDUMP_OUTPUT_H

#include <warplog/value.h>

enum { EXIT_FOUND = 1, EXIT_USAGE = 2, EXIT_INCOMPLETE = 3 };

#define PRINTF_LIKE(position) __attribute__((format(printf, position, position + 1)))

// A line on standard error, in which the log's own text is made harmless.
void remark(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
void must(warplog_status status);

// Draws a line of progress on standard error, which the next output wipes.
void show_progress(const char *verb, int percent);
void show_work(const char *what); // the same, if it is a terminal, for work of unknown length
void hide_progress(void);

bool wants_colour(int fd);

// Zeroed memory, and copies.
void *allocate(size_t count, size_t size);
char *copy_text(const char *text);

// Makes room for one more, zeroed, item in an array that holds `count` and has only grown this way.
void *grow(void *items, size_t count, size_t size);
#define APPEND(items, count) ((items) = grow(items, count, sizeof *(items)), &(items)[(count)++])

// Appending to a text. `put` and `put_format` escape nothing.
char *reserve(warplog_text *text, size_t bytes);
void put(warplog_text *text, const char *words);
void put_format(warplog_text *text, const char *format, ...) PRINTF_LIKE(2);
void put_text(warplog_text *text, const warplog_text *other);
void put_safe(warplog_text *text, const char *untrusted);
void put_json(warplog_text *text, const char *untrusted);
void put_double(warplog_text *text, double value, warplog_style style);
void put_count(warplog_text *text, uint64_t count, const char *noun); // "1 record", "2 records"
void put_seconds(warplog_text *text, int64_t time_ns);

// Starts a JSON member or list item, with a comma unless it is the first.
void put_comma(warplog_text *text);
void put_key(warplog_text *text, const char *key);
void put_string_member(warplog_text *text, const char *key, const char *untrusted);
void put_integer_member(warplog_text *text, const char *key, int64_t number);
void put_double_member(warplog_text *text, const char *key, double number);

// Moves past the next line of a text in which each ends with a newline. Start with `line` NULL.
bool next_line(const warplog_text *lines, const char **line, size_t *length);

// Each line between two strings; and a JSON member that lists the lines.
void put_lines(warplog_text *text, const char *before, const warplog_text *lines,
               const char *after);
void put_lines_member(warplog_text *text, const char *key, const warplog_text *lines);

// Lines up rows of tab-separated cells, and empties `rows`. `sides` has an l or an r a column.
void put_table(warplog_text *text, warplog_text *rows, const char *sides);

// The text as a string that is the caller's to free. It leaves `text` all zero.
char *take_text(warplog_text *text);

// Writes and empties the text. It returns false, with errno set, if that fails.
bool try_flush(warplog_text *text, int fd);

// The same, but a failure ends the tool; a closed pipe quietly, with the status last given here.
void flush(warplog_text *text, int fd);
void set_closed_pipe_status(int status);

// Flushes to standard output, and frees.
void print(warplog_text *text);

#endif
