// Starts the program, passes signals on to it, and ends it with its descendants.
#include "program.h"

#include <dirent.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/wlog.h"
#include "terminal.h"

static const int64_t grace_ns = 2000000000, loading_ns = 1000000000;

static void begin_run(program *child) {
    child->exits_fd = memfd_create("warplog-exits", MFD_CLOEXEC);
    char exits[64];
    snprintf(exits, sizeof exits, "/proc/%d/fd/%d", getpid(), child->exits_fd);
    wlog_set_run(&(wlog_run){child->run_id, unix_time_ns(), exits});
}

void program_start(program *child, uint32_t run_id, char *const *command) {
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    *child = (program){.run_id = run_id};
    begin_run(child);
    // Orphans, as collectors are, come to this process, as they would to a container's first.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigemptyset(&child->caught);
    sigaddset(&child->caught, SIGCHLD);
    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; ++i)
        sigaddset(&child->caught, passed_on[i]);
    sigprocmask(SIG_BLOCK, &child->caught, &child->original_mask);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &child->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(&child->pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (!error) {
        child->witness = witness_start();
        return;
    }
    remark("cannot run %s: %s", command[0], strerror(error));
    child->pid = 0;
    child->has_ended = true;
    child->status = error == ENOENT ? 127 : 126;
}

void program_attend(program *child, int milliseconds) {
    struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    int number = sigtimedwait(&child->caught, NULL, &pause);
    if (number > 0 && number != SIGCHLD) {
        if (number != SIGUSR1 && number != SIGUSR2) child->last_signal = number;
        // A terminal or a launcher may have sent it to the program too, and a second would be taken
        // for a second press of Ctrl-C.
        bool has_it = witness_has_seen(&child->witness, number) && getpgid(child->pid) == getpgrp();
        if (!child->has_ended && !has_it) kill(child->pid, number);
    }
    int status = 0;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        try_write(child->exits_fd, &(wlog_exit){child->run_id, ended, status}, sizeof(wlog_exit));
        if (ended != child->pid) continue;
        child->ended_ns = host_time_ns();
        child->has_ended = true;
        witness_end(&child->witness);
        child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

static bool is_living_descendant(pid_t pid) {
    pid_t self = getpid();
    for (process_facts facts; pid > 0 && pid != self; pid = facts.parent) {
        if (!process_look(pid, &facts) || facts.state == 'Z') return false;
        if (facts.parent == self) return true;
    }
    return false;
}

static bool is_collector(pid_t pid) {
    char words[4200];
    return process_command(pid, words, sizeof words) && strstr(words, "logdump") &&
           strcmp(words + strlen(words) + 1, "collect") == 0;
}

static bool is_no_collector(pid_t pid) {
    return !is_collector(pid);
}

static bool may_log(pid_t pid) {
    int fd = is_collector(pid) ? -1 : process_open(pid, "maps");
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    char line[PATH_MAX];
    bool has_library = false;
    while (maps && !has_library && fgets(line, sizeof line, maps))
        has_library = strstr(line, "/libwarplog");
    if (maps) fclose(maps);
    return has_library;
}

// Sends a signal, or none if it is 0, to the descendants that are chosen, and counts them.
static int signal_descendants(bool (*is_chosen)(pid_t), int signal_number) {
    int count = 0;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_living_descendant(pid) && is_chosen(pid)) count += kill(pid, signal_number) == 0;
    }
    if (processes) closedir(processes);
    return count;
}

static bool has_children(void) {
    siginfo_t unused;
    return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// A program that failed may leave workers that wait for it for ever. Others get a moment to load
// the library, and are not waited for if they do not: a server that the program started, say.
bool program_is_at_work(program *child) {
    if (!child->has_ended) return true;
    if (child->status || child->last_signal || !has_children()) return false;
    if (host_time_ns() - child->ended_ns < loading_ns)
        return signal_descendants(is_no_collector, 0);
    int count = signal_descendants(may_log, 0);
    if (count && !child->is_said_to_linger)
        remark("the program has ended, but left %d process%s that may log; waiting", count,
               count == 1 ? "" : "es");
    child->is_said_to_linger = true;
    return count;
}

void program_end(program *child) {
    if (!signal_descendants(is_no_collector, SIGTERM) && !child->has_ended)
        kill(child->pid, SIGTERM);
    int64_t forced_ns = host_time_ns() + grace_ns;
    for (bool remains = true; remains && host_time_ns() < forced_ns + 5 * grace_ns;) {
        program_attend(child, 20);
        int signal_number = host_time_ns() < forced_ns ? 0 : SIGKILL;
        if (!child->has_ended) kill(child->pid, signal_number);
        remains = signal_descendants(is_no_collector, signal_number) || !child->has_ended;
    }
}

void program_finish(program *child) {
    int64_t until_ns = host_time_ns() + grace_ns;
    program_attend(child, 0);
    while (has_children() && host_time_ns() < until_ns && signal_descendants(is_collector, 0))
        program_attend(child, 20);
    program_attend(child, 0);
    close(child->exits_fd);
    sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
}
