// Logging from kernels, against device printf and against an append buffer with one atomic a
// warp. The usual record is an int and two random floats.
#include <warplog/reader.h>
#include <warplog/warplog.h>

#include <algorithm>
#include <cstdio>
#include <fcntl.h>
#include <string>
#include <support/table.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

#include "logs.h"

constexpr unsigned THREADS = 1 << 24, BLOCK = 256;

static void require(cudaError_t error) {
    table_require(error == cudaSuccess, cudaGetErrorString(error));
}

struct appended {
    unsigned i;
    float x, y;
};

struct to_warplog {
    __device__ void operator()(unsigned i, float x, float y) const {
        WARPLOG_INFO("bench", i, x, y);
    }
};

struct to_printf {
    __device__ void operator()(unsigned i, float x, float y) const {
        printf("%u %.9g %.9g\n", i, x, y);
    }
};

// Eight words, for records of 32 bytes.
struct to_warplog_wide {
    __device__ void operator()(unsigned i, float x, float y) const {
        float3 position = {x, y, x + y};
        float4 velocity = {x - y, x * y, 2 * x, 2 * y};
        WARPLOG_INFO("bench", i, position, velocity);
    }
};

struct append_buffer {
    void *records;
    unsigned *count;
    // The compiler merges a warp's atomics into one.
    template <class Record>
    __device__ void append(const Record &record) const {
        static_cast<Record *>(records)[atomicAdd(count, 1) % THREADS] = record;
    }
};

struct to_buffer : append_buffer {
    __device__ void operator()(unsigned i, float x, float y) const {
        append(appended{i, x, y});
    }
};

// With what a reader needs to tell whose record it is, and when.
struct alignas(16) appended_with_origin {
    unsigned long long time_ns;
    unsigned site, block, thread;
    appended values;
};

struct to_buffer_with_origin : append_buffer {
    __device__ void operator()(unsigned i, float x, float y) const {
        append(appended_with_origin{warplog_now_ns(), 1, blockIdx.x, threadIdx.x, {i, x, y}});
    }
};

struct appended_wide {
    unsigned i;
    float3 position;
    float4 velocity;
};

struct to_buffer_wide : append_buffer {
    __device__ void operator()(unsigned i, float x, float y) const {
        append(appended_wide{i, {x, y, x + y}, {x - y, x * y, 2 * x, 2 * y}});
    }
};

struct to_nothing {
    __device__ void operator()(unsigned, float, float) const {}
};

template <class Sink>
__global__ void burst(Sink sink, unsigned one_in) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if ((i & (one_in - 1)) == 0) sink(i, random_float(2 * i), random_float(2 * i + 1));
}

__global__ void fill_random(float *to) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = random_float(i);
}

template <class Sink>
__global__ void axpy(Sink sink, float *y, const float *x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float result = y[i] += 2 * x[i];
    sink(i, result, x[i]);
}

// One resident wave of arithmetic, after which each warp logs once.
template <class Sink>
__global__ void compute(Sink sink, float *out, int steps) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = random_float(i);
    for (int step = 0; step < steps; ++step) x = fmaf(x, x - 1, 0.7f);
    out[i] = x;
    if (i % 32 == 0) sink(i, x, x);
}

struct particle {
    float3 position, velocity;
    double mass;
    char tag;
};
WARPLOG_DESCRIBE(particle, position, velocity, mass, tag);

enum class sort { wide, structs, arrays, text, divergent };

template <sort SORT>
__global__ void shaped(const float *source) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = random_float(i);
    float4 v = {x, x * 2, x * 3, x * 4};
    if (SORT == sort::wide)
        WARPLOG_INFO("bench", i, v, WARPLOG_AS(a, v), WARPLOG_AS(b, v), WARPLOG_AS(c, v));
    if (SORT == sort::structs) WARPLOG_INFO("bench", i, (particle{{x, x, x}, {x, 0, 1}, x, 'p'}));
    if (SORT == sort::arrays) WARPLOG_INFO("bench", i, WARPLOG_ARRAY(source + i, 8 + i % 16));
    if (SORT == sort::text) WARPLOG_INFO("bench", i, i % 2 ? "a short line of text" : "another");
    if (SORT == sort::divergent) {
        if (x < 0.3f)
            WARPLOG_INFO("bench", i, x);
        else
            WARPLOG_INFO("bench", i, v.y, v.z);
    }
}

// The median time of a launch in seconds; `between` runs before each, untimed.
template <class Launch, class Between>
static double median_seconds(int repeats, Launch launch, Between between) {
    cudaEvent_t start, stop;
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&stop));
    std::vector<float> times_ms(repeats + 1);
    for (float &ms : times_ms) {
        between();
        burst<<<THREADS / BLOCK, BLOCK>>>(to_nothing{}, 1); // hides the launch's latency
        cudaEventRecord(start);
        launch();
        cudaEventRecord(stop);
        require(cudaEventSynchronize(stop));
        cudaEventElapsedTime(&ms, start, stop);
    }
    std::sort(times_ms.begin() + 1, times_ms.end());
    return times_ms[1 + repeats / 2] * 1e-3;
}

template <class Launch>
static double median_seconds(int repeats, Launch launch) {
    return median_seconds(repeats, launch, [] {});
}

static void flush() {
    require_ok(warplog_flush());
}

static float *x, *y;
static to_buffer buffer;
constexpr unsigned FLOATS = 1 << 26;

static double copy_bytes_a_second() {
    return 8.0 * FLOATS / median_seconds(9, [] {
               cudaMemcpyAsync(y, x, 4ull * FLOATS, cudaMemcpyDeviceToDevice);
           });
}

// Rates of device printf, in the kernel and through to a file.
struct printf_rates {
    double dense, sparse, sustained;
};

static printf_rates time_printf() {
    constexpr unsigned LINES = 1 << 18;
    int saved = dup(STDOUT_FILENO), file = open(log_path(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    fflush(stdout);
    dup2(file, STDOUT_FILENO);

    printf_rates rates;
    rates.dense =
        LINES / median_seconds(1, [] { burst<<<LINES / BLOCK, BLOCK>>>(to_printf{}, 1); });
    rates.sparse =
        LINES / 8 / median_seconds(1, [] { burst<<<4 * LINES / BLOCK, BLOCK>>>(to_printf{}, 32); });
    require(cudaDeviceSynchronize());
    double start = table_seconds();
    burst<<<LINES / BLOCK, BLOCK>>>(to_printf{}, 1);
    require(cudaDeviceSynchronize());
    fflush(stdout);
    rates.sustained = LINES / (table_seconds() - start);
    dup2(saved, STDOUT_FILENO);

    close(file);
    close(saved);
    table_require(count_lines(log_path()) == 3 * LINES + LINES / 4, "printf's line count");
    unlink(log_path());
    return rates;
}

// In G records a second.
template <class Sink>
static double burst_rate(
    Sink sink, unsigned threads, unsigned one_in, void (*between)() = [] {}) {
    auto launch = [&] { burst<<<threads / BLOCK, BLOCK>>>(sink, one_in); };
    return threads / one_in / 1e9 / median_seconds(7, launch, between);
}

template <class Sink>
static double logged_rate(Sink sink, unsigned threads, unsigned one_in) {
    open_log(nullptr);
    double rate = burst_rate(sink, threads, one_in, flush);
    close_and_check(8ull * threads / one_in, 8ull * (threads / one_in) * (threads - one_in) / 2);
    return rate;
}

static void time_in_kernel(const printf_rates &printed) {
    double bytes_floor = copy_bytes_a_second() / 1e9;
    for (unsigned one_in : {1, 32}) {
        std::string name =
            one_in == 1 ? "in the kernel, every thread" : "in the kernel, one lane in 32";
        double blocks_floor = burst_rate(to_nothing{}, THREADS, one_in),
               logged = logged_rate(to_warplog{}, THREADS, one_in);
        auto print = [&](const char *baseline, double rate, size_t bytes) {
            table_print({name.c_str(), "G/s", logged, baseline, rate,
                         std::min(bytes_floor / bytes, blocks_floor), false});
        };
        print("append buffer", burst_rate(buffer, THREADS, one_in), sizeof(appended));
        print("the same with origins, 32 bytes",
              burst_rate(to_buffer_with_origin{buffer}, THREADS, one_in), sizeof(appended));
        print("printf", (one_in == 1 ? printed.dense : printed.sparse) / 1e9, sizeof(appended));

        unsigned threads = one_in == 1 ? THREADS / 4 : THREADS; // so that the ring has room
        name += ", 32 bytes of values";
        logged = logged_rate(to_warplog_wide{}, threads, one_in);
        print("append buffer", burst_rate(to_buffer_wide{buffer}, threads, one_in),
              sizeof(appended_wide));
    }
}

static double time_buffer_to_file() {
    appended *staged;
    require(cudaMallocHost(&staged, THREADS * sizeof *staged));
    int file = open(log_path(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    double start = table_seconds();
    for (int i = 0; i < 4; ++i) {
        burst<<<THREADS / BLOCK, BLOCK>>>(buffer, 1);
        require(
            cudaMemcpy(staged, buffer.records, THREADS * sizeof *staged, cudaMemcpyDeviceToHost));
        table_require(write(file, staged, THREADS * sizeof *staged) == THREADS * sizeof *staged,
                      "the buffer's file");
    }
    double rate = 4.0 * THREADS / (table_seconds() - start);
    close(file);
    unlink(log_path());
    cudaFreeHost(staged);
    return rate;
}

// Records a second from the first launch until all is in the file.
template <class Launch>
static double sustained(const char *ring, int launches, unsigned records, Launch launch,
                        double *bytes = nullptr) {
    open_log(ring);
    double start = table_seconds();
    for (int i = 0; i < launches; ++i) launch();
    flush();
    double seconds = table_seconds() - start, total = (double)launches * records;
    uint64_t file_bytes =
        close_and_check((uint64_t)total, launches * (records * (records - 1ull) / 2));
    if (bytes) *bytes = file_bytes / total;
    return total / seconds / 1e6;
}

static void time_to_file(const printf_rates &printed) {
    auto dense = [] { burst<<<THREADS / BLOCK, BLOCK>>>(to_warplog{}, 1); };
    double bytes, rates[3];
    for (double &rate : rates) rate = sustained(nullptr, 8, THREADS, dense, &bytes);

    std::sort(rates, rates + 3);
    double floor = file_bytes_a_second() / bytes / 1e6;
    table_print({"to a file", "M/s", rates[1], "append buffer, uncompressed",
                 time_buffer_to_file() / 1e6, floor, false});
    table_print({"to a file", "M/s", rates[1], "printf", printed.sustained / 1e6, 0, false});
    table_print(
        {"a record in the file", "bytes", bytes, "append buffer", sizeof(appended), 6, true});
    table_print({"to a file, ring in host memory", "M/s", sustained("host", 4, THREADS, dense),
                 "printf", printed.sustained / 1e6, 0, false});
}

__global__ void one_block(unsigned count) {
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
        to_warplog{}(i, random_float(2 * i), random_float(2 * i + 1));
}

template <sort SORT>
static void time_shape(const char *name) {
    constexpr unsigned RECORDS = 1 << 20;
    auto launch = [] { shaped<SORT><<<RECORDS / BLOCK, BLOCK>>>(x); };
    char text[80];
    open_log(nullptr);
    double rate = RECORDS / median_seconds(3, launch, flush) / 1e9;
    close_and_check(4ull * RECORDS, 4ull * RECORDS * (RECORDS - 1) / 2);
    snprintf(text, sizeof text, "in the kernel, %s", name);
    table_print({text, "G/s", rate, nullptr, 0, 0, false});
    snprintf(text, sizeof text, "to a file, %s", name);
    table_print({text, "M/s", sustained(nullptr, 16, RECORDS, launch), nullptr, 0, 0, false});
}

static void time_shapes() {
    time_shape<sort::wide>("17 words a record");
    time_shape<sort::structs>("a padded struct of 40 bytes");
    time_shape<sort::arrays>("arrays of 8 to 23 floats");
    time_shape<sort::text>("short text");
    time_shape<sort::divergent>("two divergent sites");
    table_print({"to a file, from one block", "M/s",
                 sustained(nullptr, 2, THREADS, [] { one_block<<<1, BLOCK>>>(THREADS); }), nullptr,
                 0, 0, false});
    table_print({"to a file, from one warp", "M/s",
                 sustained(nullptr, 2, THREADS / 8, [] { one_block<<<1, 32>>>(THREADS / 8); }),
                 nullptr, 0, 0, false});
}

static void time_intrusion() {
    auto streaming = [](auto sink) {
        return 1e6 * median_seconds(51, [&] { axpy<<<FLOATS / BLOCK, BLOCK>>>(sink, y, x); });
    };
    int processors;
    require(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    int steps = 1000;
    auto computing = [&](auto sink) {
        return 1e6 *
               median_seconds(101, [&] { compute<<<4 * processors, BLOCK>>>(sink, y, steps); });
    };
    for (int i = 0; i < 2; ++i) steps = (int)(steps * 100 / computing(to_nothing{}));
    double plain = streaming(to_nothing{}), unlogged = computing(to_nothing{});
    table_print({"bandwidth-bound kernel, its site off", "us", streaming(to_warplog{}), "no site",
                 plain, 0, true});
    open_log(nullptr);
    table_print({"bandwidth-bound kernel, collector idle", "us", streaming(to_nothing{}), "no log",
                 plain, 0, true});
    table_print({"100 us kernel, a record a warp", "us", computing(to_warplog{}), "no site",
                 unlogged, 0, true});
    flush();
    table_print(
        {"idle collector with a GPU", "% core", idle_collector_percent(), nullptr, 0, 0, true});
    uint64_t warps = 4ull * processors * BLOCK / 32;
    close_and_check(102 * warps, 102 * 32 * warps * (warps - 1) / 2);
}

__global__ void log_and_hang(const volatile int *released) {
    to_warplog{}(0, 0, 0);
    while (!*released) {
    }
}

static void time_visibility() {
    static volatile int *released;
    require(cudaMallocHost((void **)&released, sizeof *released));
    auto hang = [] {
        *released = 0;
        log_and_hang<<<1, 1>>>(released);
    };
    auto release = [] {
        *released = 1;
        require(cudaDeviceSynchronize());
    };
    table_print({"a hung kernel's record, until it can be read", "ms",
                 longest_wait_for_a_record_ms(hang, release), nullptr, 0, 0, true});
}

int main(int argc, char **argv) {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) || !devices) return fputs("skipped: no GPU\n", stderr), 77;
    table_begin(argc, argv);
    require(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 30));
    require(cudaMalloc(&x, 4ull * FLOATS));
    require(cudaMalloc(&y, 4ull * FLOATS));
    require(cudaMalloc(&buffer.records, THREADS * sizeof(appended_wide)));
    require(cudaMalloc(&buffer.count, sizeof *buffer.count));
    require(cudaMemset(buffer.count, 0, sizeof *buffer.count));
    fill_random<<<FLOATS / BLOCK, BLOCK>>>(x);
    fill_random<<<FLOATS / BLOCK, BLOCK>>>(y);
    printf_rates printed = time_printf();
    if (table_wants("kernel")) time_in_kernel(printed);
    if (table_wants("file")) time_to_file(printed);
    if (table_wants("intrusion")) time_intrusion();
    if (table_wants("hang")) time_visibility();
    if (table_wants("open"))
        table_print(
            {"open and close, GPU in use", "ms", open_and_close_ms(3), nullptr, 0, 0, true});
    if (table_wants("shapes")) time_shapes();
}
