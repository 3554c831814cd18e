// A forked process that keeps signals pending, and answers for them over a socket.
#include "witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// A group's members get a signal one after another.
enum { LATEST_NS = 20000000, ANSWER_MS = 1000 };

static _Noreturn void answer(int socket) {
    // Under logdump's name, it would get what `pkill` means for `run` alone.
    prctl(PR_SET_NAME, "signal-witness");
    memset(program_invocation_name, ' ', strlen(program_invocation_name));
    for (unsigned char number; read(socket, &number, 1) == 1;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        bool has_seen = sigtimedwait(&asked, NULL, &(struct timespec){0, LATEST_NS}) == number;
        send(socket, &has_seen, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

witness witness_start(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return (witness){0};
    pid_t pid = fork();
    close(ends[pid != 0]);
    if (pid == 0) answer(ends[1]);
    if (pid < 0) close(ends[0]);
    return (witness){pid < 0 ? 0 : pid, ends[0]};
}

bool witness_has_seen(const witness *of, int signal_number) {
    unsigned char byte = (unsigned char)signal_number;
    return of->pid && send(of->socket, &byte, 1, MSG_NOSIGNAL) == 1 &&
           poll(&(struct pollfd){of->socket, POLLIN, 0}, 1, ANSWER_MS) == 1 &&
           read(of->socket, &byte, 1) == 1 && byte;
}

void witness_end(witness *of) {
    if (!of->pid) return;
    close(of->socket);
    if (waitpid(of->pid, NULL, WNOHANG) == 0 && kill(of->pid, SIGKILL) == 0)
        waitpid(of->pid, NULL, 0);
    of->pid = 0;
}
