// The current sweep by cell: the twin of cpu/scene/chart.py.

__device__ inline float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline float3 operator*(float3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }
__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline float greatest(float3 a) { return fmaxf(fmaxf(a.x, a.y), a.z); }

struct alignas(16) Sample {
    float3 point;
    float depth;  // 0 without a return
    float3 colour;
    int neighbours[4], pixel;
};

// What the kernels know of one frame. It lies in memory, so that one graph serves all frames.
struct Chart {
    float pose[12];  // from the returns' optical frame to another one
    Geometry<float> camera;
    float noise, colour_limit;
    int width, height, cell_size, columns, rows, is_blind, may_show, oldest;

    __device__ float3 moved(float3 p) const {
        const auto along = [&](const float* row) {
            return row[0] * p.x + row[1] * p.y + row[2] * p.z + row[3];
        };
        return make_float3(along(pose), along(pose + 4), along(pose + 8));
    }
    __device__ float margin(float z) const { return APART_NOISES * noise + APART_SHARE * z; }
    __device__ int cell_at(int x, int y) const { return y / cell_size * columns + x / cell_size; }

    // The mean of 3×3 pixels, which lie farther apart in a larger image.
    __device__ float3 colour_at(const unsigned char* rgb, int x, int y) const {
        const int apart = max(cell_size >> 2, 1);
        unsigned red = 0, green = 0, blue = 0;
        for (int dy = -apart; dy <= apart; dy += apart)
            for (int dx = -apart; dx <= apart; dx += apart) {
                const unsigned char* at =
                    rgb + 3 * (clamp_index(y + dy, height) * width + clamp_index(x + dx, width));
                red += at[0], green += at[1], blue += at[2];
            }
        return make_float3(red, green, blue) * (1.f / 9);
    }

    __device__ bool is_supported(const Sample* cells, int cell, float z) const {
        for (int side = 0; side < 4; ++side)
            if (const int other = cells[cell].neighbours[side]; other >= 0)
                if (fabsf(cells[other].depth - z) < margin(z)) return true;
        return false;
    }
};
static_assert(sizeof(Sample) == 48 && sizeof(Chart) == 220, "as in scene.py");

// A thread for each cell. `census` starts at zero.
extern "C" __global__ void chart_returns(const Chart* chart, const float* sparse, const float* rays,
                                         int ray_rows, const unsigned char* rgb, Sample* cells,
                                         unsigned* census) {
    const int column = pixel_x(), row = pixel_y(), size = chart->cell_size, width = chart->width;
    if (column >= chart->columns || row >= chart->rows) return;
    float depth = 0.f;
    int x = 0, y = 0;
    for (int v = size * row; v < min(size * row + size, chart->height); ++v)
        for (int u = size * column; u < min(size * column + size, width); ++u)
            if (const float z = sparse[v * width + u]; z >= MIN_DEPTH && z <= MAX_DEPTH)
                if (depth == 0.f || z + chart->margin(z) < depth) depth = z, x = u, y = v;
    Sample& own = cells[row * chart->columns + column];
    if ((own.depth = depth) == 0.f) return;
    own.pixel = y * width + x;
    own.point = Surface{sparse, rays, width, chart->height, ray_rows}.point(x, y);
    const float3 colour = own.colour = chart->colour_at(rgb, x, y);
    const unsigned brightness = (colour.x + colour.y + colour.z) / 3 + 0.01f;
    atomicAdd(census, 1u), atomicAdd(census + 1, brightness);
    atomicAdd(census + 2, brightness * brightness);
}

extern "C" __global__ void find_sides(Sample* cells, int columns, int rows) {
    const int column = pixel_x(), row = pixel_y();
    if (column >= columns || row >= rows) return;
    for (int side = 0; side < 4; ++side) {
        const int sign = 2 * (side & 1) - 1;
        int found = -1;
        for (int tap = 0; tap < 3 * NEIGHBOUR_CELLS && found < 0; ++tap) {
            const int along = sign * (tap / 3 + 1), aside = tap % 3 == 1 ? -1 : tap % 3 / 2;
            const int x = column + (side < 2 ? along : aside), y = row + (side < 2 ? aside : along);
            if (unsigned(x) < columns && unsigned(y) < rows && cells[y * columns + x].depth > 0.f)
                found = y * columns + x;
        }
        cells[row * columns + column].neighbours[side] = found;
    }
}
