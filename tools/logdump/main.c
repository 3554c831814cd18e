// logdump: finds the verb, and runs it.
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/nearest.h"
#include "verbs/verbs.h"

const verb *const verbs[] = {&cat_verb,     &info_verb, &stats_verb,  &check_verb,
                             &diff_verb,    &last_verb, &export_verb, &report_verb,
                             &recover_verb, &run_verb,  &trace_verb,  NULL};

static const verb *find_verb(const char *name) {
    for (const verb *const *each = verbs; name && *each; ++each)
        if (strcmp((*each)->name, name) == 0) return *each;
    return NULL;
}

// A first word that is no verb belongs to cat, unless it can hardly be a file.
static void refuse_mistyped_verb(const char *word) {
    if (word[0] == '-' || strpbrk(word, "./") || access(word, F_OK) == 0) return;
    nearest search = {.typed = word};
    for (const verb *const *each = verbs; *each; ++each) nearest_offer(&search, (*each)->name);
    fail("'%s' is neither a verb nor a file%s", word, nearest_hint(&search));
}

static int run_with(const verb *chosen, char **words) {
    arguments given = parse_arguments(chosen, words);
    warplog_text text = {0};
    if (given.help)
        put_help(&text, chosen);
    else if (!given.file_count)
        fail("%s needs %s; see logdump %s --help", chosen->name, chosen->operands, chosen->name);
    int status = given.help ? 0 : chosen->run(&given);
    print(&text);
    free_arguments(&given);
    return status;
}

// A handler, unlike an ignored signal, does not pass to the program that `run` starts.
static void carry_on(int signal_number) {
    (void)signal_number;
}

// Each thread's own heap would take 64 MiB of a capped address space, and its stack 8.
static void spare_address_space(void) {
    struct rlimit space;
    pthread_attr_t small;
    if (getrlimit(RLIMIT_AS, &space) || space.rlim_cur == RLIM_INFINITY) return;
    mallopt(M_ARENA_MAX, 1);
    if (pthread_attr_init(&small)) return;
    pthread_attr_setstacksize(&small, 2 << 20);
    pthread_setattr_default_np(&small);
    pthread_attr_destroy(&small);
}

int main(int argc, char **argv) {
    spare_address_space();
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "collect") == 0) return collect_main();
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = carry_on}, NULL);
    const verb *chosen = find_verb(first);
    if (chosen) return run_with(chosen, argv + 2);

    warplog_text text = {0};
    if (argc < 2 || !strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help")) {
        put_help(&text, argc > 2 ? find_verb(argv[2]) : NULL);
    } else if (strcmp(first, "--version") == 0) {
        put_format(&text, "logdump %s\n", warplog_version());
    } else if (strcmp(first, "--manual") == 0) {
        put_manual(&text);
    } else {
        refuse_mistyped_verb(first);
        return run_with(&cat_verb, argv + 1);
    }
    print_to(argc < 2 ? STDERR_FILENO : STDOUT_FILENO, &text);
    return argc < 2 ? EXIT_USAGE : 0;
}
