// Generates matrices like those of applications, in which no rows repeat, and some regular or
// extreme ones.
#include "matrices.cuh"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

struct dice {
    unsigned long long state;

    explicit dice(int seed) : state(mix(seed)) {}
    double real() {
        return uniform(state++);
    }
    int below(int limit) {
        return (int)(real() * limit);
    }
    // Each order of magnitude in [1, limit) is as likely as the others.
    int magnitude(int limit) {
        return (int)pow(limit, real());
    }
    int near(int place, int reach, int limit) {
        return std::clamp(place + (below(2) ? 1 : -1) * magnitude(reach), 0, limit - 1);
    }
};

using links = std::vector<std::pair<int, int>>;

// A square structure with a full diagonal.
structure from_links(int rows, const links &all, bool both_ways = true) {
    std::vector<int> ends(rows + 1, 0);
    auto visit = [&](auto take) {
        for (int row = 0; row < rows; ++row) take(row, row);
        for (auto [from, to] : all) {
            take(from, to);
            if (both_ways) take(to, from);
        }
    };
    visit([&](int row, int) { ends[row + 1] += 1; });
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector<int> columns(ends.back());
    visit([&](int row, int col) { columns[ends[row]++] = col; });
    structure made = {rows, {0}, {}};
    for (int row = 0; row < rows; ++row) {
        auto begin = columns.begin() + (row ? ends[row - 1] : 0), end = columns.begin() + ends[row];
        std::sort(begin, end);
        made.columns.insert(made.columns.end(), begin, std::unique(begin, end));
        made.offsets.push_back((int)made.columns.size());
    }
    return made;
}

// `order` lists the old numbers in their new order.
structure renumbered(links all, const std::vector<int> &order) {
    std::vector<int> number(order.size());
    for (size_t i = 0; i < order.size(); ++i) number[order[i]] = (int)i;
    for (auto &link : all) link = {number[link.first], number[link.second]};
    return from_links((int)order.size(), all);
}

template <class Key>
std::vector<int> ordered_by(int count, Key key) {
    std::vector<std::pair<double, int>> keyed(count);
    for (int i = 0; i < count; ++i) keyed[i] = {key(i), i};
    std::sort(keyed.begin(), keyed.end());
    std::vector<int> order(count);
    for (int i = 0; i < count; ++i) order[i] = keyed[i].second;
    return order;
}

std::vector<int> reverse_cuthill_mckee(const structure &a) {
    std::vector<int> order;
    std::vector<bool> seen(a.rows());
    auto take = [&](int row) {
        if (!seen[row]) order.push_back(row);
        seen[row] = true;
    };
    auto degree = [&](int row) { return a.offsets[row + 1] - a.offsets[row]; };
    for (int next = 0, start = 0; next < a.rows(); ++next) {
        while (next == (int)order.size()) take(start++);
        size_t known = order.size();
        for (int k = a.offsets[order[next]]; k < a.offsets[order[next] + 1]; ++k)
            take(a.columns[k]);
        std::sort(order.begin() + known, order.end(),
                  [&](int i, int j) { return degree(i) < degree(j); });
    }
    std::reverse(order.begin(), order.end());
    return order;
}

constexpr int RCM = 0;

// A random point in each cell of a box, linked to those nearby: on average to 6 in a plane and 14
// in space, as in meshes of triangles and tetrahedra. A mesher's natural numbering goes patch by
// patch, each `patch` cells wide, and jumps about within one.
structure mesh(int seed, int width, int height, int depth, int patch) {
    dice random(seed);
    int count = width * height * depth, reach_z = depth > 1 ? 2 : 0;
    std::vector<float3> shift(count);
    for (float3 &by : shift)
        by = {(float)random.real(), (float)random.real(), depth > 1 ? (float)random.real() : 0};
    links all;
    for (int i = 0; i < count; ++i) {
        int x = i % width, y = i / width % height, z = i / width / height;
        for (int dz = 0; dz <= std::min(reach_z, depth - 1 - z); ++dz)
            for (int dy = std::max(-2, -y); dy <= std::min(2, height - 1 - y); ++dy)
                for (int dx = std::max(-2, -x); dx <= std::min(2, width - 1 - x); ++dx) {
                    int j = i + (dz * height + dy) * width + dx;
                    if (j <= i) continue;
                    float u = dx + shift[j].x - shift[i].x, v = dy + shift[j].y - shift[i].y,
                          w = dz + shift[j].z - shift[i].z;
                    if (u * u + v * v + w * w < (depth > 1 ? 2.34f : 2.23f)) all.emplace_back(i, j);
                }
    }
    if (patch == RCM) return renumbered(all, reverse_cuthill_mckee(from_links(count, all)));
    return renumbered(all, ordered_by(count, [&](int i) {
                          int x = i % width, y = i / width % height, z = i / width / height;
                          return (z / patch * height + y / patch) * width + x / patch +
                                 random.real();
                      }));
}

// Most wires stay in their subcircuit, and the share `far` have any length. A few rails, for power
// and clocks, reach many nodes.
structure circuit(int seed, int nodes, int subcircuit, double far, int rails) {
    dice random(seed);
    links all;
    for (int i = 0; i < nodes; ++i)
        for (int wires = 1 + random.below(3); wires > 0; --wires)
            all.emplace_back(i, random.near(i, random.real() < far ? nodes : subcircuit, nodes));
    for (int i = 0; i < rails; ++i) {
        int rail = random.below(nodes), span = nodes / random.magnitude(100),
            first = random.below(nodes - span);
        for (int taps = span / 50; taps > 0; --taps)
            all.emplace_back(rail, first + random.below(span));
    }
    return from_links(nodes, all);
}

// Degrees follow a power law, and a vertex's number says nothing of its neighbours.
structure social_graph(int seed, int vertices, int degree, double skew) {
    dice random(seed);
    links all((size_t)vertices * degree / 2);
    auto pick = [&] { return (int)(vertices * pow(random.real(), skew)); };
    for (auto &link : all) link = {pick(), pick()};
    return renumbered(all, ordered_by(vertices, [&](int) { return random.real(); }));
}

// Pages are numbered site by site. Their links go one way, and the share `far` to popular pages
// anywhere.
structure web_graph(int seed, int pages, int most_links, double far) {
    dice random(seed);
    links all;
    for (int first = 0, size; first < pages; first += size) {
        size = std::min(random.magnitude(20000), pages - first);
        for (int page = first; page < first + size; ++page)
            for (int count = random.magnitude(most_links); count > 0; --count)
                all.emplace_back(page, random.real() < far
                                           ? (int)(mix(random.magnitude(pages)) % pages)
                                       : random.below(2) ? first + random.magnitude(size) - 1
                                                         : random.near(page, size, pages));
    }
    return from_links(pages, all, false);
}

// [H J'; J D]. The variables are states and then controls, stage by stage. A constraint ties those
// of neighbouring stages, and one in a thousand is a budget over many.
structure kkt_system(int seed, int variables, int constraints, int stage, int terms) {
    dice random(seed);
    links all;
    int states = variables / 3 * 2;
    for (int i = 0; i < variables; ++i)
        for (int count = random.below(3); count > 0; --count)
            all.emplace_back(i, random.near(i, stage, variables));
    for (int i = 0; i < constraints; ++i) {
        double time = (double)i / constraints;
        bool is_budget = random.below(1000) == 0;
        for (int count = is_budget ? random.magnitude(2000) : 2 + random.below(2 * terms - 3);
             count > 0; --count) {
            int centre = (int)(random.below(3) ? time * states : states + time * states / 2);
            all.emplace_back(variables + i,
                             random.near(centre, is_budget ? variables : stage, variables));
        }
    }
    return from_links(variables + constraints, all);
}

// A stencil of the nearest points, or with `corners` of all around.
structure grid(int side, int depth, int unknowns, bool corners) {
    structure made = {side * side * depth * unknowns, {0}, {}};
    for (int row = 0; row < made.cols; ++row) {
        int point = row / unknowns, x = point % side, y = point / side % side,
            z = point / side / side;
        for (int i = 0; i < 27; ++i) {
            int dx = i % 3 - 1, dy = i / 3 % 3 - 1, dz = i / 9 - 1;
            if ((!corners && abs(dx) + abs(dy) + abs(dz) > 1) || x + dx < 0 || x + dx >= side ||
                y + dy < 0 || y + dy >= side || z + dz < 0 || z + dz >= depth)
                continue;
            for (int k = 0; k < unknowns; ++k)
                made.columns.push_back((point + (dz * side + dy) * side + dx) * unknowns + k);
        }
        made.offsets.push_back((int)made.columns.size());
    }
    return made;
}

// A row has a random column in each of as many equal stretches of its band, or the diagonal.
structure scattered(int rows, int cols, long long band, int (*length)(int row)) {
    dice random(rows);
    structure made = {cols, {0}, {}};
    for (int row = 0; row < rows; ++row) {
        long long left = std::clamp(row - band / 2, 0ll, cols - band);
        for (int k = 0, count = length(row); k < count; ++k) {
            int low = (int)(left + k * band / count), high = (int)(left + (k + 1) * band / count);
            made.columns.push_back(row >= low && row < high ? row : low + random.below(high - low));
        }
        made.offsets.push_back((int)made.columns.size());
    }
    return made;
}

// A warp a row. The diagonal dominates and varies widely, so that CG neither fails nor ends early,
// even where the structure is not symmetric.
__global__ void fill_values(warplog_sparse_view a, int *row_indices) {
    int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    if (row >= a.rows) return;
    const int *offsets = static_cast<int *>(a.offsets.data);
    auto length = [&](int i) { return i < a.rows ? offsets[i + 1] - offsets[i] : 0; };
    for (int k = offsets[row] + threadIdx.x % 32; k < offsets[row + 1]; k += 32) {
        int col = static_cast<int *>(a.columns.data)[k];
        double random = uniform((unsigned long long)min(row, col) << 32 | max(row, col));
        double value = row == col ? 1 + 1000 * random
                                  : (random - 0.5) / max(max(length(row), length(col)), 81);
        row_indices[k] = row;
        if (a.values.type == WARPLOG_F64) static_cast<double *>(a.values.data)[k] = value;
        if (a.values.type == WARPLOG_F32) static_cast<float *>(a.values.data)[k] = (float)value;
    }
}

} // namespace

matrix::matrix(const structure &from, warplog_element type)
    : row_indices("rows", WARPLOG_I32, from.columns.size()) {
    auto on_host = [](const std::vector<int> &indices) {
        return warplog_wrap_vector("indices", const_cast<int *>(indices.data()), indices.size());
    };
    MUST(warplog_csr_create(gpu, "A", type, WARPLOG_I32, from.rows(), from.cols,
                            from.columns.size(), &csr));
    MUST(warplog_copy(gpu, on_host(from.offsets), warplog_csr_offsets(csr)));
    MUST(warplog_copy(gpu, on_host(from.columns), warplog_csr_columns(csr)));
    fill_values<<<from.rows() / 8 + 1, 256, 0, stream>>>(warplog_csr_view(csr),
                                                         row_indices.as<int>());
    MUST(warplog_synchronize(gpu));
}

std::vector<matrix_set> matrix_sets() {
    auto of = [](auto make, auto... arguments) { return [=] { return make(arguments...); }; };
    auto power_law = [](int row) { return (int)fmin(5 * pow(1 - uniform(row), -0.7), 250000); };
    auto uneven = [](int row) { return 22 + (int)(mix(row) % 44); };
    auto few_huge = [](int row) { return row % 416666 == 11 ? 1666666 : 5; };
    auto mostly_empty = [](int row) { return mix(row) % 12 ? 0 : 9; };
    return {{"tuning",
             {{"2D mesh, natural", of(mesh, 1, 1800, 1700, 1, 200)},
              {"2D mesh, RCM", of(mesh, 2, 1800, 1700, 1, RCM)},
              {"3D mesh, natural", of(mesh, 3, 120, 115, 110, 40)},
              {"3D mesh, RCM", of(mesh, 4, 120, 115, 110, RCM)},
              {"circuit", of(circuit, 5, 3500000, 60, 0.2, 40)},
              {"social graph", of(social_graph, 6, 1500000, 14, 2.5)},
              {"web graph", of(web_graph, 7, 2000000, 60, 0.15)},
              {"KKT system", of(kkt_system, 8, 1800000, 1100000, 3000, 6)},
              {"5,000 rows", of(mesh, 9, 20, 25, 10, RCM)}}},
            {"held-out",
             {{"2D mesh, natural", of(mesh, 101, 2600, 1500, 1, 320)},
              {"2D mesh, RCM", of(mesh, 102, 1100, 2100, 1, RCM)},
              {"3D mesh, natural", of(mesh, 103, 150, 90, 80, 28)},
              {"3D mesh, RCM", of(mesh, 104, 100, 130, 170, RCM)},
              {"circuit", of(circuit, 105, 5000000, 150, 0.12, 100)},
              {"social graph", of(social_graph, 106, 2400000, 11, 2.2)},
              {"web graph", of(web_graph, 107, 1300000, 90, 0.22)},
              {"KKT system", of(kkt_system, 108, 1500000, 700000, 800, 9)},
              {"5,000 rows", of(circuit, 109, 5000, 40, 0.2, 3)}}},
            {"medium",
             {{"3D mesh, 0.6 M", of(mesh, 10, 35, 35, 33, 40)},
              {"3D mesh, 2 M", of(mesh, 11, 50, 52, 52, 40)},
              {"3D mesh, 6 M", of(mesh, 12, 74, 74, 74, 40)},
              {"KKT system, 2 M", of(kkt_system, 13, 180000, 110000, 3000, 6)},
              {"2D mesh, RCM, 3 M", of(mesh, 14, 700, 600, 1, RCM)}}},
            {"grids",
             {{"2D Poisson", of(grid, 3000, 1, 1, false)},
              {"27-point", of(grid, 128, 128, 1, true)},
              {"3D elasticity", of(grid, 66, 66, 3, true)},
              {"2D flow", of(grid, 750, 1, 4, false)}}},
            {"extremes",
             {{"16 random", of(scattered, 2000000, 2000000, 2000000, [](int) { return 16; })},
              {"power law", of(scattered, 2000000, 2000000, 2000000, power_law)},
              {"uneven band", of(scattered, 900000, 900000, 15000, uneven)},
              {"few huge rows", of(scattered, 2500000, 2500000, 2500000, few_huge), false},
              {"mostly empty", of(scattered, 16000000, 16000000, 16000000, mostly_empty), false},
              {"wide", of(scattered, 8000, 12000000, 12000000, [](int) { return 4000; }), false},
              {"tall", of(scattered, 8000000, 10000, 10000, [](int) { return 4; }), false}}}};
}
