// The time to compile a file of 100 sites, each in a function of its own, against the same with
// printf.
#include <stdio.h>
#include <stdlib.h>
#include <support/table.h>
#include <unistd.h>

enum { SITES = 100 };

static double compile_seconds(const char *compiler, const char *extension, const char *prefix,
                              bool logs) {
    char path[64], command[1024];
    snprintf(path, sizeof path, P_tmpdir "/warplog-sites-%d.%s", getpid(), extension);
    FILE *file = fopen(path, "w");
    if (!file) exit(1);
    fprintf(file, "#include <%s>\n", logs ? "warplog/warplog.h" : "stdio.h");
    for (int i = 0; i < SITES; ++i)
        fprintf(file, "%s void f%d(int i, const float *x) { %s%d\", i, x[i], x[i + 1]); }\n",
                prefix, i, logs ? "WARPLOG_INFO(\"site" : "printf(\"%d %g %g ", i);
    fclose(file);
    snprintf(command, sizeof command, "%s -O2 -I'" INCLUDE_FOLDER "' -c %s -o /dev/null", compiler,
             path);
    double start = table_seconds();
    int status = system(command);
    double seconds = table_seconds() - start;
    unlink(path);
    table_require(status == 0, command);
    return seconds;
}

static void time_compiler(const char *name, const char *compiler, const char *extension,
                          const char *prefix) {
    table_print((table_row){name, "s", compile_seconds(compiler, extension, prefix, true), "printf",
                            compile_seconds(compiler, extension, prefix, false), 0, true});
}

int main(int argc, char **argv) {
    if (access(INCLUDE_FOLDER "/warplog", F_OK)) {
        fputs("skipped: this needs the source tree that it was built from\n", stderr);
        return 77;
    }
    table_begin(argc, argv);
    time_compiler("compiling 100 sites, C", C_COMPILER " -std=c11", "c", "");
    time_compiler("compiling 100 sites, C++", CXX_COMPILER " -std=c++17", "cpp", "");
    if (*CUDA_COMPILER)
        time_compiler("compiling 100 sites, CUDA, one architecture",
                      CUDA_COMPILER " -std=c++17 -arch=sm_90", "cu", "__global__");
    return 0;
}
