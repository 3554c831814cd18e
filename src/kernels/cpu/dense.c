// Element-wise operations, reductions, sums along an axis and transposition on the CPU.
#include "cpu.h"

typedef struct dense_work {
    const void *job;
    bool traced;
} dense_work;

#define MAP_LOOP(tag, name, inputs, scalar, value)            \
    case WARPLOG_MAP_##tag:                                   \
        _Pragma("omp simd") for (int i = 0; i < count; ++i) { \
            real x = xs[i], y = ys[i];                        \
            out[i] = (value);                                 \
            (void)y;                                          \
        }                                                     \
        break;

#define DEFINE_MAP(type)                                                                  \
    VECTORIZED static void map_##type(const map_job *job, const type *xs, const type *ys, \
                                      type *out, int count) {                             \
        typedef type real;                                                                \
        real a = scalar_##type(&job->a), b = scalar_##type(&job->b);                      \
        switch (job->op) {                                                                \
            WARPLOG_MAP_TABLE(MAP_LOOP)                                                   \
        default:                                                                          \
            break;                                                                        \
        }                                                                                 \
    }
DEFINE_MAP(float)
DEFINE_MAP(double)

static void map_part(const void *argument, warplog_index begin, warplog_index end, part *found) {
    const dense_work *work = argument;
    const map_job *job = work->job;
    warplog_element type = job->size.type;
    chunk x_buffer, y_buffer, out_buffer;
    const void *x = NULL, *y = NULL;
    for (warplog_index start = begin; start < end; start += CHUNK) {
        int count = (int)smaller(CHUNK, end - start);
        if (!x || !job->x.is_scalar) x = chunk_read(&job->x, &job->size, start, count, &x_buffer);
        if (!y || !job->y.is_scalar) y = chunk_read(&job->y, &job->size, start, count, &y_buffer);
        // Traced, the inputs must outlast the result, to explain it.
        void *out = chunk_place(&job->out, &job->size, start, count);
        if (!out || (work->traced && (out == x || out == y))) out = &out_buffer;
        if (type == WARPLOG_F64)
            map_double(job, x, y, out, count);
        else
            map_float(job, x, y, out, count);
        if (work->traced) {
            chunk_tally_input(found, 1, &job->x, type, x, start, count);
            chunk_tally_input(found, 2, &job->y, type, y, start, count);
            int bad = chunk_tally(found, 0, type, out, start, count);
            if (bad >= 0) found->from[0] = load_real(x, type == WARPLOG_F64, bad);
            if (bad >= 0) found->from[1] = load_real(y, type == WARPLOG_F64, bad);
        }
        if (out == &out_buffer) chunk_write(&job->out, &job->size, start, count, &out_buffer);
    }
}

warplog_status cpu_map(warplog_context *context, const trace *about, const map_job *job) {
    dense_work work = {job, cpu_is_traced(about)};
    warplog_index count = job->size.rows * job->size.cols;
    bool is_double = job->size.type == WARPLOG_F64;
    const region *recorded = job->records_b ? &job->b : &job->a;
    double factor = is_double ? scalar_double(recorded) : scalar_float(recorded);
    part found;
    cpu_run(map_part, &work, count, count, &found);
    if (!work.traced) return WARPLOG_OK;
    tally_add_one(&found.all.as.of[3], found.from[2] = factor, is_double, 0);
    cpu_report(context, about, &found, 3);
    return WARPLOG_OK;
}

#define SUM_OF(term) \
    _Pragma("omp simd simdlen(16) reduction(+ : sum)") for (int i = 0; i < count; ++i) sum += (term)

VECTORIZED static double sum_terms(const reduce_job *job, const double *x, const double *y,
                                   int count) {
    double sum = 0;
    if (job->op == REDUCE_SUM) {
        SUM_OF(x[i]);
    } else if (job->op == REDUCE_DOT) {
        SUM_OF(x[i] * y[i]);
    } else if (job->op == REDUCE_NORM_1) {
        SUM_OF(fabs(x[i]));
    } else {
        double largest = scalar_double(&job->largest);
        for (int i = 0; i < count; ++i) sum += pow(fabs(x[i]) / largest, job->p);
    }
    return sum;
}

static void reduce_part(const void *argument, warplog_index begin, warplog_index end, part *found) {
    const dense_work *work = argument;
    const reduce_job *job = work->job;
    warplog_element type = job->size.type;
    chunk buffers[4];
    for (warplog_index start = begin; start < end; start += CHUNK) {
        int count = (int)smaller(CHUNK, end - start);
        const void *x = chunk_read(&job->x, &job->size, start, count, &buffers[0]);
        if (work->traced || job->op >= REDUCE_NORM_2)
            chunk_tally_input(found, job->slot, &job->x, type, x, start, count);
        if (job->op == REDUCE_SURVEY || job->op >= REDUCE_NORM_2) continue;
        const double *wide_x = chunk_widen(type, x, count, &buffers[1]), *wide_y = wide_x;
        if (job->op == REDUCE_DOT) {
            const void *y = chunk_read(&job->y, &job->size, start, count, &buffers[2]);
            if (work->traced) chunk_tally_input(found, 2, &job->y, type, y, start, count);
            wide_y = chunk_widen(type, y, count, &buffers[3]);
        }
        found->all.as.sum += sum_terms(job, wide_x, wide_y, count);
    }
}

warplog_status cpu_reduce(warplog_context *context, const trace *about, const reduce_job *job) {
    dense_work work = {job, cpu_is_traced(about)};
    if (job->op == REDUCE_SURVEY && !work.traced) return WARPLOG_OK;
    warplog_index count = job->size.rows * job->size.cols;
    part found;
    cpu_run(reduce_part, &work, count, count, &found);
    int from_count =
        job->op == REDUCE_SURVEY ? 0 : reduce_conclude(job, &found.all, work.traced, found.from);
    if (work.traced) cpu_report(context, about, &found, from_count);
    return WARPLOG_OK;
}

void cpu_tally(part *found, int slot, const region *x, const extent *size, warplog_index begin,
               warplog_index end) {
    chunk buffer;
    for (warplog_index start = begin; start < end; start += CHUNK) {
        int count = (int)smaller(CHUNK, end - start);
        chunk_tally_input(found, slot, x, size->type, chunk_read(x, size, start, count, &buffer),
                          start, count);
    }
}

void cpu_survey(part *found, int slot, const region *x, const extent *size) {
    reduce_job job = {.size = *size, .op = REDUCE_SURVEY, .slot = slot, .x = *x};
    dense_work work = {&job, true};
    part own;
    cpu_run(reduce_part, &work, size->rows * size->cols, size->rows * size->cols, &own);
    found->all.as.of[slot] = own.all.as.of[slot];
}

#define DEFINE_AXIS_LOOPS(real)                                                                 \
    VECTORIZED static void sums_##real(const axis_job *job, warplog_index first, int lines,     \
                                       double *sums) {                                          \
        warplog_index rows = job->size.rows, count = job->size.cols;                            \
        for (int line = 0; line < lines && job->axis == 1 && count; ++line) {                   \
            const real *x = (const real *)(job->x.data + (first + line) * job->x.pitch_bytes);  \
            double sum = 0;                                                                     \
            _Pragma("omp simd reduction(+ : sum)") for (warplog_index i = 0; i < count; ++i)    \
                sum += x[i];                                                                    \
            sums[line] = sum;                                                                   \
        }                                                                                       \
        for (warplog_index row = 0; row < rows && job->axis == 0; ++row) {                      \
            const real *x = (const real *)(job->x.data + row * job->x.pitch_bytes) + first;     \
            for (size_t at = 0; at < lines * sizeof *x && lines > 16; at += LINE_BYTES)         \
                fetch_line((uintptr_t)x + 2 * (uintptr_t)job->x.pitch_bytes + at);              \
            for (int line = 0; line < lines; ++line) sums[line] += x[line];                     \
        }                                                                                       \
    }                                                                                           \
    static void transpose_##real(const axis_job *job, warplog_index first, warplog_index end) { \
        for (warplog_index col = 0; col < job->size.cols; ++col) {                              \
            real *out = (real *)(job->out.data + col * job->out.pitch_bytes);                   \
            for (warplog_index row = first; row < end; ++row)                                   \
                out[row] = ((const real *)(job->x.data + row * job->x.pitch_bytes))[col];       \
        }                                                                                       \
    }
DEFINE_AXIS_LOOPS(float)
DEFINE_AXIS_LOOPS(double)

static void axis_part(const void *argument, warplog_index begin, warplog_index end, part *found) {
    const dense_work *work = argument;
    const axis_job *job = work->job;
    bool is_double = job->size.type == WARPLOG_F64;
    warplog_index cols = job->size.cols, step = job->axis ? step_lines(cols) : CHUNK;
    for (warplog_index first = begin; first < end; first += step) {
        int lines = (int)smaller(step, end - first);
        if (work->traced && job->axis)
            cpu_tally(found, 1, &job->x, &job->size, first * cols, (first + lines) * cols);
        double sums[CHUNK];
        memset(sums, 0, (size_t)lines * sizeof *sums);
        (is_double ? sums_double : sums_float)(job, first, lines, sums);
        for (int line = 0; line < lines; ++line)
            store_real(job->out.data + (first + line) * job->out.pitch_bytes, is_double, 0,
                       sums[line]);
    }
}

warplog_status cpu_axis_sums(warplog_context *context, const trace *about, const axis_job *job) {
    warplog_index lines = job->axis ? job->size.rows : job->size.cols;
    warplog_index length = job->axis ? job->size.cols : job->size.rows;
    dense_work work = {job, cpu_is_traced(about)};
    part found;
    // Parts narrower than a few cache lines would each read most of every row.
    cpu_run(axis_part, &work, lines, job->axis ? lines * length : lines * smaller(length, 256),
            &found);
    if (!work.traced) return WARPLOG_OK;
    cpu_survey(&found, 0, &job->out, &(extent){lines, 1, job->size.type});
    if (!job->axis) cpu_survey(&found, 1, &job->x, &job->size);
    warplog_index line = bad_index(found.all.as.of[0].first_bad);
    bool known = false;
    for (warplog_index i = 0; i < length && line >= 0 && !known; ++i) {
        found.from[0] = region_element(&job->x, job->size.type == WARPLOG_F64, job->axis ? line : i,
                                       job->axis ? i : line);
        known = !is_finite(found.from[0]);
    }
    cpu_report(context, about, &found, known);
    return WARPLOG_OK;
}

static void transpose_part(const void *argument, warplog_index begin, warplog_index end,
                           part *found) {
    enum { BAND_ROWS = 32 };
    const dense_work *work = argument;
    const axis_job *job = work->job;
    warplog_index cols = job->size.cols, band = step_lines(cols);
    if (band < BAND_ROWS) band = BAND_ROWS;
    for (warplog_index row = begin; row < end; row += band) {
        warplog_index stop = smaller(row + band, end);
        if (work->traced) cpu_tally(found, 1, &job->x, &job->size, row * cols, stop * cols);
        (job->size.type == WARPLOG_F64 ? transpose_double : transpose_float)(job, row, stop);
    }
}

warplog_status cpu_transpose(warplog_context *context, const trace *about, const axis_job *job) {
    const extent *size = &job->size;
    dense_work work = {job, cpu_is_traced(about)};
    part found;
    cpu_run(transpose_part, &work, size->rows, size->rows * size->cols, &found);
    if (!work.traced) return WARPLOG_OK;
    cpu_survey(&found, 0, &job->out, &(extent){size->cols, size->rows, size->type});
    cpu_report(context, about, &found, 0);
    return WARPLOG_OK;
}
