#include "source.h"
#include "target.h"

#include <sys/stat.h>
#include <unistd.h>

static int run_recover(const arguments *given) {
    if (given->file_count != 1) fail("recover takes one file at a time");
    if (!given->output) fail("recover needs -o, the name of the copy");
    source log;
    source_open(&log, given);
    int fd = target_open(given->output);
    struct stat status;
    if (fd == STDOUT_FILENO || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        fail("-o: the copy must be a regular file");
    show_work("recovering");
    must(warplog_reader_recover(log.reader, 0, fd));
    target_commit();

    warplog_reader *copy = NULL;
    must(warplog_reader_open((const char *const *)&given->output, 1, &copy));
    warplog_text text = {0};
    if (given->json) {
        print_written(given->output, warplog_reader_totals(copy).records, copy);
    } else {
        put(&text, "Copied ");
        put_count(&text, warplog_reader_totals(copy).records, "record");
        put(&text, " to ");
        put_safe(&text, given->output);
        put(&text, ".\n");
    }
    print(&text);
    warplog_reader_close(copy);
    return source_finish(&log);
}

static const option options[] = {
    OPTION("output", output, "FILE", .help = "The copy to write.", .letter = 'o'), {0}};

const verb recover_verb = {
    .name = "recover",
    .operands = "FILE",
    .summary = "Write a sound copy of a damaged or truncated log",
    .description =
        "Copies all that is intact into a sound file with an index. The copy still says "
        "what is missing, and the exit status is 3 if anything is. The other verbs read "
        "a damaged log as it is, so a copy is needed only for speed, or for zstd's tools.",
    .example = "logdump recover -o sound.wlog damaged.wlog",
    .options = options,
    .run = run_recover,
    .unfiltered = true};
