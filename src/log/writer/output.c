// Names the log's file, and claims it without harming another.
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "old_logs.h"

// ---- Names ----

warplog_status output_name(const char *pattern, const wlog_identity *identity, bool has_ranks,
                           char path[PATH_MAX]) {
    if (!*pattern) pattern = "warplog-%p.wlog";
    bool needs_rank = has_ranks && !strstr(pattern, "%r") && !strstr(pattern, "%p");
    const char *extension = wlog_extension(pattern);
    int used = 0;
    for (const char *at = pattern; used < PATH_MAX - 64; ++at) {
        if (needs_rank && at == extension) used += sprintf(path + used, ".%u", identity->rank);
        if (*at != '%' || *++at == '%')
            path[used++] = *at;
        else if (*at == 'p' || *at == 'r')
            used += sprintf(path + used, "%u", *at == 'p' ? identity->pid : identity->rank);
        else
            return warplog_fail(WARPLOG_BAD_ARGUMENT,
                                "WARPLOG_OUT: \"%s\" has a %% that is not %%p, %%r or %%%%",
                                pattern);
        if (!*at) return WARPLOG_OK;
    }
    return warplog_fail(WARPLOG_BAD_ARGUMENT, "WARPLOG_OUT: the path is too long");
}

// The path with a number between two texts, before its extension; for 1, the path as it is.
static void number_path(const char *first, const char *before, unsigned number, const char *after,
                        char path[PATH_MAX]) {
    const char *extension = wlog_extension(first);
    if (number == 1)
        memcpy(path, first, strlen(first) + 1);
    else
        snprintf(path, PATH_MAX, "%.*s%s%u%s%s", (int)(extension - first), first, before, number,
                 after, extension);
}

warplog_status output_refuse(const char *path, const char *cause) {
    return warplog_fail(WARPLOG_IO_FAILED, "WARPLOG_OUT: cannot write %s: %s", path, cause);
}

static warplog_status refuse_for_errno(const char *path) {
    return output_refuse(path, errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

// ---- Earlier logs ----

// One try at a path. It ends with a failure, with `is_busy`, with `is_ready`, or else with the way
// cleared for the next.
typedef struct claim {
    char *path;
    uint32_t run_id;
    const wlog_run *run; // where `logdump run` has given the pattern
    mode_t mode;         // of the log that this one follows, or 0
    bool is_busy, is_ready;
    output_file *file;
} claim;

// Nobody is writing the file. On a file system with no locks, it is as it was `before`.
static warplog_status take_idle_file(claim *c, int fd, const struct stat *before) {
    struct stat opened, named;
    char absolute[PATH_MAX];
    if (fstat(fd, &opened) || !realpath(c->path, absolute) || stat(absolute, &named) ||
        named.st_ino != opened.st_ino ||
        (before && nanoseconds_of(before->st_mtim) != nanoseconds_of(opened.st_mtim)))
        return WARPLOG_OK; // another process has moved or taken it meanwhile
    bool is_own = wlog_run_of(wlog_read_id(fd)) == c->run_id;
    if (opened.st_size && !wlog_has_signature(fd))
        return output_refuse(c->path, "it exists and is not a log");
    // `logdump run` judges every log of its run where it lies, and so may another.
    c->is_busy = opened.st_size && c->run &&
                 (is_own || nanoseconds_of(opened.st_mtim) >= c->run->began_unix_ns);
    if (c->is_busy) return WARPLOG_OK;
    memcpy(c->path, absolute, strlen(absolute) + 1);
    c->is_ready = !opened.st_size;
    if (c->is_ready) {
        futimens(fd, NULL); // tells those who have no lock to go by
        return WARPLOG_OK;
    }
    if (!is_own) c->file->replaced_unix_ns = nanoseconds_of(opened.st_mtim);
    wlog_remove_leftover(fd, c->path);
    warplog_status status = old_logs_move_aside(c->path, c->run_id, &c->file->old_number);
    c->file->has_moved = !status;
    return status;
}

// The collector of a program that has just died is worth a short wait.
static warplog_status take_with_locks(claim *c, int fd) {
    for (int tries = 0; tries < 1000; ++tries) {
        if (wlog_set_lock(fd, WLOG_LOCK_WRITER, true)) return take_idle_file(c, fd, NULL);
        if (wlog_lock_is_held(fd, WLOG_LOCK_PROGRAM)) break;
        usleep(5000);
    }
    c->is_busy = true;
    return WARPLOG_OK;
}

// Making a folder is atomic on any file system. One that a killed process has left is taken over.
static warplog_status take_without_locks(claim *c, int fd) {
    struct stat before;
    if (fstat(fd, &before)) return output_refuse(c->path, strerror(errno));
    c->is_busy = wlog_proves_live(fd);
    if (c->is_busy) return WARPLOG_OK;
    char turn[PATH_MAX + sizeof ".lock"];
    snprintf(turn, sizeof turn, "%s.lock", c->path);
    for (int tries = 0; tries < 1000 && mkdir(turn, 0700) && errno == EEXIST; ++tries) usleep(5000);
    warplog_status status = take_idle_file(c, fd, &before);
    rmdir(turn);
    return status;
}

// ---- Claims ----

static warplog_status open_for_program(const char *path, int writer_fd, output_file *file) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        warplog_status status = output_refuse(path, strerror(errno));
        close(writer_fd);
        return status;
    }
    wlog_set_lock(fd, WLOG_LOCK_PROGRAM, true);
    file->writer_fd = writer_fd;
    file->program_fd = fd;
    return WARPLOG_OK;
}

// A log is as private as the one before it, also where that is NAME.old by now.
static mode_t first_mode(const claim *c) {
    char old[PATH_MAX + sizeof ".old"];
    struct stat facts;
    snprintf(old, sizeof old, "%s.old", c->path);
    return c->mode ? c->mode : stat(old, &facts) ? 0666 : (facts.st_mode & 0666) | 0600;
}

static warplog_status try_path(claim *c) {
    int fd = open(c->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, first_mode(c));
    bool is_new = fd >= 0;
    if (is_new && c->mode) fchmod(fd, c->mode);
    // This one also makes the file that a link leads to.
    if (!is_new && errno == EEXIST)
        fd = open(c->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, first_mode(c));
    if (fd < 0) return refuse_for_errno(c->path);
    struct stat facts;
    warplog_status status;
    if (fstat(fd, &facts) || !S_ISREG(facts.st_mode))
        status = output_refuse(
            c->path, "it is not a regular file; \"stderr\" prints live, \"off\" keeps nothing");
    else if (wlog_has_locks(fd))
        status = take_with_locks(c, fd);
    else
        status = is_new ? take_idle_file(c, fd, NULL) : take_without_locks(c, fd);
    if (c->is_ready) {
        c->file->is_new = is_new;
        c->file->overlaps = old_logs_overlap(c->path, c->run_id);
        return open_for_program(c->path, fd, c->file);
    }
    if (!status && facts.st_size) c->mode = (facts.st_mode & 0666) | 0600;
    close(fd);
    return status;
}

static warplog_status claim_path(claim *c) {
    c->is_busy = false;
    for (int tries = 0; tries < 64; ++tries) {
        warplog_status status = try_path(c);
        if (status || c->is_ready || c->is_busy) return status;
    }
    return output_refuse(c->path, "other processes keep replacing it");
}

// Takes the first of NAME.wlog, NAME-2.wlog and so on that is not there.
static warplog_status claim_unused(const char *first, mode_t mode, char path[PATH_MAX],
                                   output_file *file) {
    for (unsigned number = 1;; ++number) {
        number_path(first, "-", number, "", path);
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd < 0 && errno == EEXIST) continue;
        if (fd < 0) return refuse_for_errno(path);
        wlog_set_lock(fd, WLOG_LOCK_WRITER, true);
        file->is_new = true;
        return open_for_program(path, fd, file);
    }
}

warplog_status output_claim(const char *pattern, uint32_t run_id, char path[PATH_MAX],
                            output_file *file) {
    char first[PATH_MAX];
    if (!*pattern) {
        if (!getcwd(first, sizeof first - NAME_MAX)) return refuse_for_errno(path);
        snprintf(first + strlen(first), NAME_MAX, "%s%.64s", first[1] ? "/" : "", path);
        return claim_unused(first, 0666, path, file);
    }
    memcpy(first, path, strlen(path) + 1);
    wlog_run run;
    const char *given = getenv("WARPLOG_OUT");
    bool is_for_run = wlog_find_run(&run) && given && !strcmp(given, pattern);
    claim c = {.path = path, .run_id = run_id, .run = is_for_run ? &run : NULL, .file = file};
    for (unsigned number = 1;; ++number) {
        number_path(first, ".", number, "-again", path);
        file->has_moved = false;
        warplog_status status = claim_path(&c);
        if (status || c.is_ready) return status;
        if (!is_for_run)
            return output_refuse(path, "another process is writing it; put %p in the name");
    }
}

// The caller still has the writer's lock, so nobody else is at the path.
void output_give_back(const char *path, const output_file *file) {
    if (file->writer_fd < 0 || !file->is_new || wlog_read_id(file->writer_fd)) return;
    if (file->has_moved)
        old_logs_move_back(path, file->old_number);
    else
        unlink(path);
}

warplog_status output_claim_for_child(const char *folder, mode_t mode, char path[PATH_MAX],
                                      output_file *file) {
    static char first[PATH_MAX];
    snprintf(first, sizeof first, "%s/%d.wlog", folder, getpid());
    // Whoever may read the log may enter it.
    if (mkdir(folder, mode | (mode & 0444) >> 2) && errno != EEXIST)
        return refuse_for_errno(folder);
    return claim_unused(first, mode, path, file);
}

warplog_status output_claim_nameless(output_file *file) {
    int fd = memfd_create("warplog-live", MFD_CLOEXEC);
    if (fd < 0) return output_refuse("stderr", strerror(errno));
    char path[FD_PATH_BYTES];
    wlog_set_lock(fd, WLOG_LOCK_WRITER, true);
    return open_for_program(fd_path(fd, path), fd, file);
}
