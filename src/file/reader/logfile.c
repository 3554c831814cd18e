// One file of a log: opening it, learning what it holds, and following it as it grows.
#include "logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/process.h"

enum {
    OPEN_FILES_MAX = 64,
    HEADS_MAX_BYTES = 4096,
    WAIT_STEP_MS = 2,
    WAIT_FOR_PROGRESS_MS = 10000,
    WAIT_FOR_PROXY_MS = 500,
    WAIT_FOR_DEATH_MS = 3000,
    // Real notes and marks each cost some of the file, since their times differ.
    NOTES_BASE = 1 << 22,
    NOTES_FOR_A_FILE_BYTE = 8,
    SCOPES_BASE_BYTES = 144 << 20,
    SCOPE_BYTES_FOR_A_FILE_BYTE = 72
};

// ---- Descriptors ----

// These two need the reader's lock while a scan runs.
static void close_descriptor(log_file *file) {
    if (file->fd < 0) return;
    close(file->fd);
    file->fd = -1;
    file->reader->open_files -= 1;
}

static void make_room_for_descriptor(warplog_reader *reader) {
    for (size_t i = 0; i < reader->file_count && reader->open_files >= OPEN_FILES_MAX; ++i) {
        log_file *file = reader->files[reader->next_to_close++ % reader->file_count];
        if (!file->users && !file->is_piped) close_descriptor(file);
    }
}

// Only a file's first opening takes a pipe, or "-" for standard input.
static warplog_status open_path(log_file *file, bool is_first, int *fd, struct stat *facts) {
    const char *path = file->shown.path;
    make_room_for_descriptor(file->reader);
    file->is_piped = is_first && !strcmp(path, "-");
    *fd = file->is_piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    warplog_status status = WARPLOG_OK;
    *facts = (struct stat){0};
    if (*fd < 0 || fstat(*fd, facts)) {
        status = wlog_io_failure(path, "cannot open");
    } else if (is_first && (S_ISFIFO(facts->st_mode) || S_ISSOCK(facts->st_mode))) {
        file->is_piped = true;
        status = unpipe(path, fd);
    } else if (!S_ISREG(facts->st_mode)) {
        status = warplog_fail(WARPLOG_BAD_FILE, "%s: is a %s, and a log must be a file or a pipe",
                              path, S_ISDIR(facts->st_mode) ? "folder" : "device");
    }
    if (status && *fd >= 0) close(*fd);
    return status;
}

static void adopt_descriptor(log_file *file, int fd, const struct stat *facts) {
    close_descriptor(file);
    file->fd = fd;
    file->device = facts->st_dev;
    file->inode = facts->st_ino;
    file->reader->open_files += 1;
}

static bool is_same_file(const log_file *file, const struct stat *facts) {
    return facts->st_dev == file->device && facts->st_ino == file->inode;
}

bool logfile_acquire(log_file *file, segment_source *source) {
    pthread_mutex_lock(&file->reader->lock);
    int fd;
    struct stat facts;
    source->status = file->fd < 0 ? open_path(file, false, &fd, &facts) : WARPLOG_OK;
    if (file->fd < 0 && !source->status) {
        if (is_same_file(file, &facts)) {
            adopt_descriptor(file, fd, &facts);
        } else {
            close(fd);
            source->status = warplog_fail(WARPLOG_IO_FAILED, "%s: was replaced while it was read",
                                          file->shown.path);
        }
    }
    file->users += !source->status;
    source->fd = file->fd;
    source->path = file->shown.path;
    pthread_mutex_unlock(&file->reader->lock);
    return !source->status;
}

void logfile_release(log_file *file) {
    pthread_mutex_lock(&file->reader->lock);
    file->users -= 1;
    pthread_mutex_unlock(&file->reader->lock);
}

// ---- Chunks ----

size_t logfile_find_chunk(const log_file *file, uint64_t offset) {
    const chunk_catalog *catalog = &file->contents.catalog;
    size_t low = 0, high = catalog->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (catalog->items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void logfile_count_damage(log_file *file, const chunk_entry *entry, uint64_t bytes) {
    chunk_catalog *catalog = &file->contents.catalog;
    size_t number = logfile_find_chunk(file, entry->offset);
    pthread_mutex_lock(&file->reader->lock);
    if (number < catalog->count && catalog->items[number].offset == entry->offset &&
        !catalog->items[number].damaged) {
        catalog->items[number].damaged = true;
        file->contents.damaged_bytes += bytes;
        file->reader->found_damage = true;
    }
    pthread_mutex_unlock(&file->reader->lock);
}

bool logfile_open_chunk(log_file *file, const chunk_entry *entry, chunk_decoder *decoder) {
    segment_source *source = &decoder->source;
    if (!logfile_acquire(file, source)) return false;
    segment_header header = {0}, settled;
    bool sound = segment_read_stored(source, entry->offset, entry->bytes);
    logfile_release(file);
    if (sound) memcpy(&header, source->stored.data, sizeof header);
    sound = sound && segment_header_is_sound(&header) && header.kind == SEGMENT_CHUNK &&
            header.log_id == file->identity.log_id && header.sequence == entry->sequence &&
            segment_bytes(&header) <= entry->bytes && segment_open(source, &header, true) &&
            chunk_open(decoder, &header, &file->reader->sites, false);
    if (!sound && !source->status) logfile_count_damage(file, entry, entry->bytes);
    if (sound && entry->bytes - segment_bytes(&header) == sizeof settled) {
        memcpy(&settled, source->stored.data + segment_bytes(&header), sizeof settled);
        if (!segment_header_is_sound(&settled)) logfile_count_damage(file, entry, sizeof settled);
    }
    return sound;
}

// Returns false if the chunk is unsound, which is counted, or as the decoder's functions do.
static bool read_chunk_notes(log_file *file, const chunk_entry *entry, bool marks) {
    log_contents *contents = &file->contents;
    chunk_decoder *decoder = &file->reader->decoder;
    if (!logfile_open_chunk(file, entry, decoder)) return false;
    bool sound = marks ? notes_read(decoder, true, scopes_take, &contents->scopes)
                       : notes_read(decoder, false, note_table_take, &contents->notes);
    if (!sound && !decoder->source.status) logfile_count_damage(file, entry, entry->bytes);
    return sound;
}

static warplog_status read_notes(log_file *file, size_t first_chunk) {
    log_contents *contents = &file->contents;
    const segment_source *source = &file->reader->decoder.source;
    for (size_t i = first_chunk; i < contents->catalog.count; ++i) {
        const chunk_entry *entry = &contents->catalog.items[i];
        if (!(entry->flags & CHUNK_HAS_NOTES)) continue;
        if (!read_chunk_notes(file, entry, false) && source->status) return source->status;
        if (contents->notes.taken > NOTES_BASE + NOTES_FOR_A_FILE_BYTE * file->shown.bytes)
            return warplog_fail(WARPLOG_UNSUPPORTED, "%s: claims too many notes for its size",
                                file->shown.path);
    }
    return WARPLOG_OK;
}

// Missing marks may have ended any open scope, and the records that they would have put right are
// in `first_chunk` and those after it. `earliest` starts as NULL, and keeps the time at which the
// rest of the file begins, for each chunk.
static warplog_status cut_scopes(log_contents *contents, size_t first_chunk, int64_t **earliest) {
    const chunk_catalog *catalog = &contents->catalog;
    if (first_chunk >= catalog->count) return WARPLOG_OK;
    if (!*earliest) {
        if (!(*earliest = malloc(catalog->count * sizeof **earliest))) return no_memory();
        int64_t time_ns = INT64_MAX;
        for (size_t i = catalog->count; i--; (*earliest)[i] = time_ns)
            if (catalog->items[i].first_ns < time_ns) time_ns = catalog->items[i].first_ns;
    }
    return scopes_cut(&contents->scopes, (*earliest)[first_chunk]);
}

static warplog_status read_marks(log_file *file, int64_t **earliest) {
    log_contents *contents = &file->contents;
    const segment_source *source = &file->reader->decoder.source;
    warplog_status status = WARPLOG_OK;
    for (size_t i = contents->scoped_chunks; i < contents->catalog.count && !status; ++i) {
        const chunk_entry *entry = &contents->catalog.items[i];
        if (entry->follows_loss) status = cut_scopes(contents, contents->round_start, earliest);
        if (!status && entry->flags & CHUNK_HAS_SCOPES && !read_chunk_notes(file, entry, true))
            status = source->status ? source->status : cut_scopes(contents, i, earliest);
        if (entry->settled) contents->round_start = i + 1;
    }
    bool is_cut_short = !file->live && !contents->ended;
    if (status || !(contents->marks_are_lost || is_cut_short)) return status;
    return cut_scopes(contents, contents->round_start, earliest);
}

warplog_status logfile_load_scopes(log_file *file) {
    log_contents *contents = &file->contents;
    contents->scopes.opened_ns = file->shown.opened_ns;
    contents->scopes.most_bytes = SCOPES_BASE_BYTES / file->reader->file_count +
                                  SCOPE_BYTES_FOR_A_FILE_BYTE * file->shown.bytes;
    int64_t *earliest = NULL;
    warplog_status status = read_marks(file, &earliest);
    free(earliest);
    if (!status) status = scopes_index(&contents->scopes);
    contents->scoped_chunks = contents->catalog.count;
    if (!status) return status;
    contents->scoped_chunks = contents->round_start = 0;
    scopes_free(&contents->scopes);
    return status;
}

// ---- Learning the contents ----

static void forget_contents(log_file *file) {
    catalog_free(&file->contents.catalog);
    note_table_free(&file->contents.notes);
    scopes_free(&file->contents.scopes);
    free(file->contents.ending);
    file->contents = (log_contents){0};
}

// The take_ functions use the segment that `source` has opened, and return false if it is unsound.

static bool take_identity(log_file *file, wlog_input *summary) {
    wlog_identity identity = {.log_id = file->identity.log_id};
    uint32_t flags = segment_get_identity(summary, &identity);
    if (summary->failed) return false;
    file->identity = identity;
    file->head_flags = flags;
    file->identified = true;
    return true;
}

static bool take_end(log_file *file, segment_source *source) {
    wlog_input summary = segment_summary(source);
    if (!take_identity(file, &summary)) return false;
    log_contents *contents = &file->contents;
    int64_t ended_ns = wlog_get_signed(&summary, INT64_MAX);
    uint32_t flags = (uint32_t)wlog_get_number(&summary, UINT32_MAX);
    wlog_input ending = wlog_get_string(&summary);
    if (summary.failed || ending.left > WARPLOG_SPILL_MAX_BYTES) return false;
    contents->ending = strndup((const char *)ending.at, ending.left);
    if (!contents->ending) source->status = no_memory();
    contents->ended_ns = ended_ns >= -TIME_MAX_NS && ended_ns <= TIME_MAX_NS ? ended_ns : 0;
    contents->end_flags = flags;
    contents->ended = true;
    file->live = false;
    return true;
}

static bool take_chunk(log_file *file, segment_source *source) {
    const segment_walk *walk = &file->contents.walk;
    chunk_parts *parts = &file->reader->decoder.parts;
    warplog_status status =
        chunk_get_summary(segment_summary(source), &file->reader->sites, true, parts);
    if (!status) status = catalog_add(&file->contents.catalog, walk->offset, &walk->header, parts);
    if (status != WARPLOG_BAD_FILE) source->status = status;
    if (status) return false;
    chunk_catalog *catalog = &file->contents.catalog;
    catalog->items[catalog->count - 1].follows_loss = file->contents.marks_are_lost;
    file->contents.marks_are_lost = false;
    return true;
}

// For an unsound chunk, whose summary may still tell.
static bool may_hold_marks(log_file *file, segment_source *source) {
    const segment_walk *walk = &file->contents.walk;
    chunk_parts *parts = &file->reader->decoder.parts;
    if (!segment_load(source, walk->offset, &walk->header, false)) return true;
    warplog_status status =
        chunk_get_summary(segment_summary(source), &file->reader->sites, false, parts);
    if (status != WARPLOG_BAD_FILE) source->status = status;
    if (status) return true;
    for (size_t i = 0; i < parts->count; ++i)
        if (note_is_mark(parts->items[i].site->note_kind)) return true;
    return false;
}

static bool take_segment(log_file *file, segment_source *source, bool with_data) {
    const segment_walk *walk = &file->contents.walk;
    const segment_header *header = &walk->header;
    file->identity.log_id = header->log_id;
    file->shown.format_version = header->version;
    if (file->contents.ended) return false;
    if (header->kind == SEGMENT_SETTLED)
        catalog_add_settled(&file->contents.catalog, walk->offset, header);
    if (header->kind != SEGMENT_HEAD && header->kind != SEGMENT_CHUNK &&
        header->kind != SEGMENT_END)
        return segment_bytes(header) == sizeof *header ||
               (segment_read_stored(source, walk->offset, segment_bytes(header)) &&
                segment_check(source, header, true));
    if (!segment_load(source, walk->offset, header, with_data || header->kind != SEGMENT_CHUNK))
        return false;
    wlog_input summary = segment_summary(source);
    if (header->kind == SEGMENT_HEAD) return take_identity(file, &summary);
    return header->kind == SEGMENT_END ? take_end(file, source) : take_chunk(file, source);
}

// A live file counts as far as it is settled, since a record's scopes are stored after it.
static uint64_t find_settled_end(const log_file *file, segment_source *source) {
    segment_walk walk = file->contents.walk;
    uint64_t end = walk.next;
    while (segment_walk_next(source, &walk, file->shown.bytes, true))
        if (walk.header.kind != SEGMENT_CHUNK) end = walk.next;
    return end;
}

// Walks on from where the last survey stopped.
static warplog_status survey(log_file *file, bool with_data) {
    log_contents *contents = &file->contents;
    segment_source *source = &file->reader->decoder.source;
    if (!logfile_acquire(file, source)) return source->status;
    size_t first_chunk = contents->catalog.count;
    uint64_t end = file->live ? find_settled_end(file, source) : file->shown.bytes;
    segment_walk *walk = &contents->walk;
    for (segment_walk before = *walk; segment_walk_next(source, walk, end, file->live);
         before = *walk) {
        bool is_chunk = walk->header.kind == SEGMENT_CHUNK;
        contents->marks_are_lost |= walk->skipped_bytes != before.skipped_bytes &&
                                    walk->header.sequence != before.header.sequence + is_chunk;
        if (take_segment(file, source, with_data)) continue;
        contents->damaged_bytes += segment_bytes(&walk->header);
        contents->marks_are_lost |= is_chunk && may_hold_marks(file, source);
    }
    if (contents->ended && contents->walk.next < end) {
        contents->damaged_bytes += end - contents->walk.next;
        contents->walk.next = end;
    }
    logfile_release(file);
    return source->status ? source->status : read_notes(file, first_chunk);
}

static bool load_own_segment(segment_source *source, uint64_t log_id, uint16_t kind,
                             uint64_t offset, uint64_t end) {
    segment_header header;
    return offset < end && segment_read_header(source, offset, &header) && header.kind == kind &&
           header.log_id == log_id && segment_bytes(&header) == end - offset &&
           segment_load(source, offset, &header, true);
}

// Opens the end segment, if the file ends in one.
static bool load_end(const log_file *file, segment_source *source, segment_trailer *trailer) {
    uint64_t bytes = file->shown.bytes;
    return bytes > sizeof *trailer &&
           segment_read(source, bytes - sizeof *trailer, trailer, sizeof *trailer) &&
           load_own_segment(source, file->identity.log_id, SEGMENT_END, trailer->end_offset, bytes);
}

// Takes the two heads, and returns whether both are sound.
static bool take_heads(log_file *file, segment_source *source) {
    segment_walk walk = {0};
    for (int copy = 0; copy < 2; ++copy) {
        uint64_t end = file->shown.bytes < HEADS_MAX_BYTES ? file->shown.bytes : HEADS_MAX_BYTES;
        if (!segment_walk_next(source, &walk, end, true)) return false;
        file->identity.log_id = walk.header.log_id;
        file->shown.format_version = walk.header.version;
        if (walk.header.kind != SEGMENT_HEAD ||
            !segment_load(source, walk.offset, &walk.header, true))
            return false;
        wlog_input summary = segment_summary(source);
        if (!take_identity(file, &summary)) return false;
    }
    return !walk.skipped_bytes;
}

static bool take_index(log_file *file, segment_source *source) {
    segment_trailer trailer;
    if (!take_heads(file, source) || !load_end(file, source, &trailer) || !take_end(file, source) ||
        !trailer.index_offset ||
        !load_own_segment(source, file->identity.log_id, SEGMENT_INDEX, trailer.index_offset,
                          trailer.end_offset))
        return false;
    warplog_status status = catalog_get_index(segment_summary(source), trailer.index_offset,
                                              &file->reader->sites, &file->contents.catalog);
    if (status != WARPLOG_BAD_FILE) source->status = status;
    return !status;
}

// ---- Opening and following ----

// The locks are read before the size, so a file with no writer has reached that size for good.
static warplog_status look_at(log_file *file) {
    struct stat facts;
    file->live = wlog_has_locks(file->fd) ? wlog_lock_is_held(file->fd, WLOG_LOCK_WRITER)
                                          : !file->is_abandoned && wlog_seems_live(file->fd);
    if (fstat(file->fd, &facts)) return wlog_io_failure(file->shown.path, "cannot examine");
    file->shown.bytes = (uint64_t)facts.st_size;
    return WARPLOG_OK;
}

// Moves on to the file that WARPLOG_KEEP has put at the path, if it has.
static bool take_replacement(log_file *file) {
    int fd;
    struct stat facts;
    if (file->is_piped || stat(file->shown.path, &facts) || is_same_file(file, &facts) ||
        open_path(file, false, &fd, &facts))
        return false;
    segment_source source = {.fd = fd, .path = file->shown.path};
    segment_header header;
    if (!segment_read_header(&source, 0, &header) || header.log_id != file->identity.log_id) {
        close(fd);
        return false;
    }
    adopt_descriptor(file, fd, &facts);
    forget_contents(file);
    file->generation += 1;
    file->is_abandoned = false;
    return true;
}

// A killed program keeps its lock until the kernel has taken it apart, and whoever started it may
// be gone sooner: `timeout -s KILL` kills itself too.
static bool is_dying(uint32_t pid) {
    process_facts program;
    return process_look((pid_t)(pid & INT32_MAX), &program) && program.is_dying;
}

// On a rewritten file the collector holds the program's lock for it, and so a moment too long.
static bool program_is_there(const log_file *file) {
    if (!wlog_lock_is_held(file->fd, WLOG_LOCK_PROGRAM)) return false;
    // Not for long: the log may be from elsewhere, and its pid another process's here.
    if (file->reader->dying_ms < WAIT_FOR_DEATH_MS && is_dying(file->identity.pid)) {
        file->reader->dying_ms += WAIT_STEP_MS;
        return false;
    }
    return !(file->head_flags & HEAD_REWRITTEN) || file->reader->waited_ms >= WAIT_FOR_PROXY_MS ||
           kill((pid_t)(file->identity.pid & INT32_MAX), 0) == 0 || errno != ESRCH;
}

// With no lock to go by, a file is live if its program runs on this host. Otherwise it is watched,
// until one has shown that the job runs elsewhere.
static bool is_live_without_locks(log_file *file) {
    process_facts program;
    bool runs_here =
        process_look((pid_t)(file->identity.pid & INT32_MAX), &program) && !program.is_dying;
    if (runs_here || file->reader->has_seen_life) return true;
    file->is_abandoned = !wlog_proves_live(file->fd);
    return file->reader->has_seen_life = !file->is_abandoned;
}

// Returns once the program is seen to be there, or the collector is done or seems stuck.
static warplog_status wait_for_collector(log_file *file) {
    warplog_reader *reader = file->reader;
    segment_source *source = &reader->decoder.source;
    for (bool first = true;; first = false) {
        uint64_t bytes = file->shown.bytes;
        warplog_status status = look_at(file);
        if (status) return status;
        if (!first && bytes != file->shown.bytes && reader->waited_ms > WAIT_FOR_PROXY_MS)
            reader->waited_ms = WAIT_FOR_PROXY_MS;
        segment_trailer trailer;
        source->fd = file->fd;
        source->path = file->shown.path;
        take_heads(file, source);
        if (load_end(file, source, &trailer) || source->status) return source->status;
        if (!file->live && take_replacement(file)) continue;
        if (!file->live || program_is_there(file)) return WARPLOG_OK;
        if (!wlog_has_locks(file->fd) && is_live_without_locks(file)) return look_at(file);
        if (reader->waited_ms >= WAIT_FOR_PROGRESS_MS) {
            file->live = false;
            return WARPLOG_OK;
        }
        nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_MS * 1000000L}, NULL);
        reader->waited_ms += WAIT_STEP_MS;
    }
}

static warplog_status check_signature(log_file *file, segment_source *source) {
    const char *path = file->shown.path;
    segment_header header = {0};
    size_t bytes = file->shown.bytes < sizeof header ? file->shown.bytes : sizeof header;
    if (!bytes && file->live) return WARPLOG_OK;
    if (!bytes)
        return warplog_fail(WARPLOG_BAD_FILE, "%s: is empty, so it is no warplog file", path);
    if (!segment_read(source, 0, &header, bytes) && source->status) return source->status;
    warplog_status status = refuse_packed(path, &header, bytes);
    if (status) return status;
    int wrong_bits = 0;
    for (size_t i = 0; i < sizeof wlog_signature; ++i)
        wrong_bits += __builtin_popcount(header.signature[i] ^ wlog_signature[i]);
    // The second head tells one flipped bit from another kind or version of file.
    if (wrong_bits > 1 || (wrong_bits && !file->identified))
        return warplog_fail(WARPLOG_BAD_FILE, "%s: is no warplog file, or its start is gone", path);
    if (header.version > FORMAT_VERSION && !file->identified)
        return warplog_fail(WARPLOG_UNSUPPORTED,
                            "%s: has format version %u, and this warplog reads up to version %d",
                            path, header.version, FORMAT_VERSION);
    return WARPLOG_OK;
}

warplog_status logfile_open(log_file *file) {
    int fd;
    struct stat facts;
    warplog_status status = open_path(file, true, &fd, &facts);
    if (status) return status;
    adopt_descriptor(file, fd, &facts);
    segment_source *source = &file->reader->decoder.source;
    status = wait_for_collector(file);
    if (!status) status = check_signature(file, source);
    if (status) return status;
    if (take_index(file, source)) return read_notes(file, 0);
    forget_contents(file);
    return source->status ? source->status : survey(file, false);
}

warplog_status logfile_refresh(log_file *file) {
    while (file->live) {
        // A file that was closed to make room may have been replaced since.
        if (file->fd < 0) take_replacement(file);
        segment_source *source = &file->reader->decoder.source;
        if (!logfile_acquire(file, source)) return source->status;
        size_t chunks = file->contents.catalog.count;
        warplog_status status = look_at(file);
        if (!status) status = survey(file, false);
        logfile_release(file);
        if (status || file->live || file->contents.ended) return status;
        struct stat facts;
        file->live = !stat(file->shown.path, &facts) && !is_same_file(file, &facts);
        // The old file's last chunks are read before it is left.
        if (file->contents.catalog.count > chunks) break;
        file->live = file->live && take_replacement(file);
    }
    return WARPLOG_OK;
}

warplog_status logfile_verify(log_file *file) {
    segment_source *source = &file->reader->decoder.source;
    if (file->contents.verified) return WARPLOG_OK;
    if (!logfile_acquire(file, source)) return source->status;
    segment_walk walk = {0};
    bool sound = true;
    while (sound && segment_walk_next(source, &walk, file->shown.bytes, file->live))
        sound = segment_read_stored(source, walk.offset, segment_bytes(&walk.header)) &&
                segment_check(source, &walk.header, true);
    logfile_release(file);
    warplog_status status = source->status;
    if (!status && (!sound || walk.skipped_bytes)) {
        forget_contents(file);
        status = survey(file, true);
    }
    file->contents.verified = !status && !file->live;
    return status;
}

warplog_status logfile_check_chunks(log_file *file) {
    log_contents *contents = &file->contents;
    chunk_decoder *decoder = &file->reader->decoder;
    if (contents->verified || file->live) return WARPLOG_OK;
    for (; contents->checked_chunks < contents->catalog.count; ++contents->checked_chunks)
        if (!logfile_open_chunk(file, &contents->catalog.items[contents->checked_chunks],
                                decoder) &&
            decoder->source.status)
            return decoder->source.status;
    return WARPLOG_OK;
}

void logfile_close(log_file *file) {
    launches_free(&file->launches);
    close_descriptor(file);
    forget_contents(file);
    free((char *)file->shown.path);
    free(file);
}
