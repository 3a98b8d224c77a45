// The current sweep by cell: the twin of cpu/scene/chart.py.

constexpr float NO_BOUND = 1e30f;

// A sweep's store has one for each cell, whose z is 0 if the cell has no return.
struct alignas(16) Kept {
    float x, y, z;
    unsigned colour;
};

__device__ inline int level(unsigned colour, int channel) { return colour >> 8 * channel & 255; }
__device__ inline int sum_of_levels(unsigned c) { return level(c, 0) + level(c, 1) + level(c, 2); }

// The mean of 3×3 pixels, which lie farther apart in a larger image.
__device__ inline unsigned colour_at(const unsigned char* rgb, int width, int height, int x, int y,
                                     int cell_size) {
    const int apart = max(cell_size >> 2, 1);
    unsigned red = 4, green = 4, blue = 4;
    for (int dy = -apart; dy <= apart; dy += apart)
        for (int dx = -apart; dx <= apart; dx += apart) {
            const unsigned char* at =
                rgb + 3 * (clamp_index(y + dy, height) * width + clamp_index(x + dx, width));
            red += at[0], green += at[1], blue += at[2];
        }
    return red / 9 | green / 9 << 8 | blue / 9 << 16;
}

// A thread for each cell. `chart` gets the nearest and the farthest depth. `census` starts at zero.
extern "C" __global__ void chart_returns(const float* sparse, const float* rays, int width,
                                         int height, int ray_rows, int size, int columns, int rows,
                                         const unsigned char* rgb, float2* chart, Kept* kept,
                                         unsigned* census) {
    const int column = pixel_x(), row = pixel_y();
    if (column >= columns || row >= rows) return;
    float2 span = make_float2(NO_BOUND, 0.f);
    int first = -1;
    for (int y = size * row; y < min(size * row + size, height); ++y)
        for (int x = size * column; x < min(size * column + size, width); ++x)
            if (const float z = sparse[y * width + x]; z >= MIN_DEPTH && z <= MAX_DEPTH) {
                if (first < 0) first = y * width + x;
                span = make_float2(fminf(span.x, z), fmaxf(span.y, z));
            }
    Kept own{};
    if (first >= 0) {
        const Surface surface{sparse, rays, width, height, ray_rows};
        const int x = first % width, y = first / width;
        own = {surface.coordinate(0, x, y), surface.coordinate(1, x, y),
               surface.coordinate(2, x, y), colour_at(rgb, width, height, x, y, size)};
        const unsigned brightness = sum_of_levels(own.colour) / 3;
        atomicAdd(census, 1u), atomicAdd(census + 1, brightness);
        atomicAdd(census + 2, brightness * brightness);
    }
    chart[row * columns + column] = span, kept[row * columns + column] = own;
}

// A cell with no return of its own, nor on two opposite sides, has no bounds.
extern "C" __global__ void bound_cells(const float2* chart, int columns, int rows, float2* bounds) {
    const int column = pixel_x(), row = pixel_y();
    if (column >= columns || row >= rows) return;
    float2 span = chart[row * columns + column];
    int sides = span.y > 0.f ? 15 : 0;
    for (int side = 0; side < 4; ++side) {
        const int dx = side < 2 ? 2 * side - 1 : 0, dy = side < 2 ? 0 : 2 * side - 5;
        bool is_found = false;
        for (int away = 1; away <= BOUND_CELLS && !is_found; ++away)
            for (int across = -1; across <= 1; ++across) {
                const int x = column + away * dx + across * dy, y = row + away * dy + across * dx;
                if (unsigned(x) >= columns || unsigned(y) >= rows) continue;
                const float2 other = chart[y * columns + x];
                span = make_float2(fminf(span.x, other.x), fmaxf(span.y, other.y));
                is_found |= other.y > 0.f;
            }
        sides |= is_found << side;
    }
    const bool is_bounded = (sides & 3) == 3 || sides >> 2 == 3;
    bounds[row * columns + column] = is_bounded ? span : make_float2(0.f, NO_BOUND);
}
