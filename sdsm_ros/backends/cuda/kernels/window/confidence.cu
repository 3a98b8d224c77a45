// The window seed's confidence: the twin of confidence.py. The image is cut into cells of about one
// return each, so their size follows from `found`, and the kernels stride over however many there
// are.

struct Cells {
    float density;
    int side, columns, rows;

    __device__ Cells(const ReturnList* found, int width, int height) {
        const long long count = found->count;
        const long long area = (long long)(found->last_row - ~found->not_first_row + 1) * width;
        density = count ? float(count) / float(area) : 1.f;
        // The square root of area / count, rounded with ties to even, in whole numbers.
        for (side = 1; side < 16 && 4 * area + side % 2 > (2 * side + 1) * (2 * side + 1) * count;)
            ++side;
        columns = (width + side - 1) / side, rows = (height + side - 1) / side;
    }
};

// The count, the mean and the summed squared deviation, which unlike raw squares lose no digits.
struct Moments {
    float count, mean, squares;

    __device__ void add(float weight, float value, float own_squares) {
        if (weight == 0.f) return;
        const float step = value - mean, before = count;
        count += weight, mean += step * (weight / count);
        squares += own_squares + step * step * before * (weight / count);
    }
};

__device__ inline int mirrored(int index, int size) {
    const int period = max(2 * size - 2, 1), folded = abs(index) % period;
    return folded < size ? folded : period - folded;
}

extern "C" __global__ void sum_cells(const float* depth, const ReturnList* found, int width,
                                     int height, float4* cells) {
    const Cells grid(found, width, height);
    for_each_item(grid.columns * grid.rows, [&](int cell) {
        const int left = cell % grid.columns * grid.side, top = cell / grid.columns * grid.side;
        Moments sum{};
        for (int y = top; y < min(top + grid.side, height); ++y)
            for (int x = left; x < min(left + grid.side, width); ++x)
                sum.add(depth[y * width + x] > 0.f, depth[y * width + x], 0.f);
        cells[cell] = make_float4(sum.count, sum.mean, sum.squares, 0.f);
    });
}

extern "C" __global__ void judge_cells(const float4* cells, const ReturnList* found, int width,
                                       int height, float* coarse) {
    const Cells grid(found, width, height);
    for_each_item(grid.columns * grid.rows, [&](int cell) {
        Moments sum{};
        for (int dy = -3; dy <= 3; ++dy)
            for (int dx = -3; dx <= 3; ++dx) {
                const float4 other =
                    cells[mirrored(cell / grid.columns + dy, grid.rows) * grid.columns +
                          mirrored(cell % grid.columns + dx, grid.columns)];
                const float w = expf(-0.5f * (dx * dx + dy * dy)) * 0.15924113f;  // sums to 1
                sum.add(w * other.x, other.y, w * other.z);
            }
        const float spread = sum.count > 0.f ? sqrtf(sum.squares / sum.count) : 0.f;
        const float halving = 0.1f * grid.density * (grid.side * grid.side);
        coarse[cell] = sum.count / (sum.count + halving) / (1.f + spread);
    });
}

extern "C" __global__ void spread_confidence(const float* coarse, const float* dense,
                                             const ReturnList* found, int width, int height,
                                             float* confidence) {
    const Cells grid(found, width, height);
    for_each_item(width * height, [&](int pixel) {
        const float u = fmaxf((pixel % width + 0.5f) / grid.side - 0.5f, 0.f);
        const float v = fmaxf((pixel / width + 0.5f) / grid.side - 0.5f, 0.f);
        const auto along = [&](int row) {
            const float* line = coarse + min(row, grid.rows - 1) * grid.columns;
            return mix(line[int(u)], line[min(int(u) + 1, grid.columns - 1)], u - int(u));
        };
        confidence[pixel] = dense[pixel] > 0.f ? mix(along(v), along(int(v) + 1), v - int(v)) : 0.f;
    });
}
