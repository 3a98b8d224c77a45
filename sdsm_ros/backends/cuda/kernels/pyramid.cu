// Push-pull hole filling. A cell is a weighted depth and its weight, and a pull turns it into a
// depth. The coarser levels lie one after another in `cells`. One launch moves three levels.

struct Level {
    float* seed;    // the finest level only, whose weight is 1 wherever it is above 0
    float2* cells;  // the finest level's are those of the next
    int width, height;

    __device__ float2 read(int x, int y) const {
        const int pixel = y * width + x;
        return seed ? make_float2(seed[pixel], seed[pixel] > 0.f) : cells[pixel];
    }
    __device__ void write_depth(int x, int y, float z) const {
        (seed ? seed[y * width + x] : cells[y * width + x].x) = z;
    }
    __device__ Level coarser() const {
        return {nullptr, seed ? cells : cells + width * height, (width + 1) / 2, (height + 1) / 2};
    }
};

// The part of a level that a block holds in shared memory.
template <class Value>
struct Patch {
    Value* values;
    int left, top, side;

    __device__ Value& operator()(int x, int y) const { return values[(y - top) * side + x - left]; }

    template <class Visit>
    __device__ void for_each_inside(Level level, Visit visit) const {
        for_each_cell(side, side, [&](int column, int row) {
            const int x = left + column, y = top + row;
            if (x >= 0 && x < level.width && y >= 0 && y < level.height) visit(x, y);
        });
    }
};

template <class Read>
__device__ inline float2 halved(Level fine, int x, int y, Read read) {
    const float binomial[5] = {1 / 16.f, 4 / 16.f, 6 / 16.f, 4 / 16.f, 1 / 16.f};
    float2 sum = make_float2(0.f, 0.f);
    int columns[5];
#pragma unroll
    for (int tap = 0; tap < 5; ++tap) columns[tap] = clamp_index(2 * x + tap - 2, fine.width);
#pragma unroll
    for (int down = 0; down < 5; ++down) {
        const int row = clamp_index(2 * y + down - 2, fine.height);
#pragma unroll
        for (int across = 0; across < 5; ++across) {
            const float2 cell = read(columns[across], row);
            const float w = binomial[across] * binomial[down];
            sum.x += w * cell.x, sum.y += w * cell.y;
        }
    }
    return sum;
}

// The cell's own depth, or in a hole the doubled depth of the coarser level.
template <class Read>
__device__ inline float filled(float2 cell, Level coarse, int x, int y, Read read) {
    if (cell.y > 0.f) return cell.x / cell.y;
    const auto mix = [](int at, float before, float here, float after) {
        return at % 2 ? 0.5f * (here + after) : 0.125f * (before + after) + 0.75f * here;
    };
    const int left = max(x / 2 - 1, 0), right = min(x / 2 + 1, coarse.width - 1);
    const auto across = [&](int row) {
        return mix(x, read(left, row), read(x / 2, row), read(right, row));
    };
    return mix(y, across(max(y / 2 - 1, 0)), across(y / 2),
               across(min(y / 2 + 1, coarse.height - 1)));
}

// A block makes the three levels above PYRAMID_TILE² pixels, recomputing its halo.
extern "C" __global__ void push_three(float* seed, float2* cells, int width, int height) {
    constexpr int SIDE3 = PYRAMID_TILE / 8, SIDE2 = 2 * SIDE3 + 3, SIDE1 = 2 * SIDE2 + 3;
    __shared__ float2 values1[SIDE1 * SIDE1], values2[SIDE2 * SIDE2];
    const Level level0{seed, cells, width, height}, level1 = level0.coarser();
    const Level level2 = level1.coarser(), level3 = level2.coarser();
    const int left = blockIdx.x * SIDE3, top = blockIdx.y * SIDE3;
    const Patch<float2> patch1{values1, 4 * left - 6, 4 * top - 6, SIDE1};
    const Patch<float2> patch2{values2, 2 * left - 2, 2 * top - 2, SIDE2};
    const Patch<float2> patch3{nullptr, left, top, SIDE3};
    const auto write_own = [&](Level level, int side, int x, int y, float2 cell) {
        if (x / side == int(blockIdx.x) && y / side == int(blockIdx.y))
            level.cells[y * level.width + x] = cell;
    };
    patch1.for_each_inside(level1, [&](int x, int y) {
        patch1(x, y) = halved(level0, x, y, [&](int u, int v) { return level0.read(u, v); });
        write_own(level1, 4 * SIDE3, x, y, patch1(x, y));
    });
    __syncthreads();
    patch2.for_each_inside(level2, [&](int x, int y) {
        patch2(x, y) = halved(level1, x, y, patch1);
        write_own(level2, 2 * SIDE3, x, y, patch2(x, y));
    });
    __syncthreads();
    patch3.for_each_inside(level3, [&](int x, int y) {
        write_own(level3, SIDE3, x, y, halved(level2, x, y, patch2));
    });
}

// One block pushes a small level to the top, and pulls back down to it.
extern "C" __global__ void push_and_pull_rest(float* seed, float2* cells, int width, int height) {
    const Level finest{seed, cells, width, height};
    int levels = 0;
    for (Level fine = finest; fine.width * fine.height > 1; fine = fine.coarser(), ++levels) {
        const Level coarse = fine.coarser();
        for_each_cell(coarse.width, coarse.height, [&](int x, int y) {
            coarse.cells[y * coarse.width + x] =
                halved(fine, x, y, [&](int u, int v) { return fine.read(u, v); });
        });
        __syncthreads();
    }
    for (int index = levels; index >= 0; --index) {
        Level fine = finest;
        for (int step = 0; step < index; ++step) fine = fine.coarser();
        const Level coarse = fine.coarser();
        const auto depth = [&](int u, int v) { return index < levels ? coarse.read(u, v).x : 0.f; };
        for_each_cell(fine.width, fine.height, [&](int x, int y) {
            fine.write_depth(x, y, filled(fine.read(x, y), coarse, x, y, depth));
        });
        __syncthreads();
    }
}

// A block fills PYRAMID_TILE² pixels from three levels up. The two between stay in shared memory.
extern "C" __global__ void pull_three(float* seed, float2* cells, int width, int height) {
    constexpr int SIDE1 = PYRAMID_TILE / 2 + 2, SIDE2 = PYRAMID_TILE / 4 + 4;
    __shared__ float values1[SIDE1 * SIDE1], values2[SIDE2 * SIDE2];
    const Level level0{seed, cells, width, height}, level1 = level0.coarser();
    const Level level2 = level1.coarser(), level3 = level2.coarser();
    const int left = blockIdx.x * PYRAMID_TILE, top = blockIdx.y * PYRAMID_TILE;
    const Patch<float> patch0{nullptr, left, top, PYRAMID_TILE};
    const Patch<float> patch1{values1, left / 2 - 1, top / 2 - 1, SIDE1};
    const Patch<float> patch2{values2, left / 4 - 2, top / 4 - 2, SIDE2};
    patch2.for_each_inside(level2, [&](int x, int y) {
        const auto depth = [&](int u, int v) { return level3.read(u, v).x; };
        patch2(x, y) = filled(level2.read(x, y), level3, x, y, depth);
    });
    __syncthreads();
    patch1.for_each_inside(level1, [&](int x, int y) {
        patch1(x, y) = filled(level1.read(x, y), level2, x, y, patch2);
    });
    __syncthreads();
    patch0.for_each_inside(level0, [&](int x, int y) {
        const float2 cell = level0.read(x, y);
        if (!seed || cell.y == 0.f) level0.write_depth(x, y, filled(cell, level1, x, y, patch1));
    });
}
