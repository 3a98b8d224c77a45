// Lab, the two filter banks, and depth-wise max-pooling. tables.py describes a bank's table.

constexpr int TABLE_DOWN = MAX_GABOR_RADIUS + 1, TABLE_ROW = 2 * TABLE_DOWN + 1;
constexpr int ROWS_PER_THREAD = TILE_Y / BLOCK_Y;

__device__ inline float greater(float p, float q) { return fmaxf(p, q); }
__device__ inline Lab greater(Lab p, Lab q) {
    return {fmaxf(p.l, q.l), fmaxf(p.a, q.a), fmaxf(p.b, q.b)};
}

// Filters the block's tile of read(pixel), and hands the greatest responses to write(x, y, value).
// Shared memory holds the tile with its halo, and then the result of a vertical pass. A tap takes
// seen(centre, value) for the value under it.
template <class Value, class Read, class Seen, class Write>
__device__ inline void filter_tile(int width, int height, const float* table, int filters, int halo,
                                   bool separable, Read read, Seen seen, Write write) {
    const int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    const int columns = TILE_X + 2 * halo, rows = TILE_Y + 2 * halo;
    Value* tile = reinterpret_cast<Value*>(shared_memory);
    Value* smoothed = tile + columns * rows;
    for_each_cell(columns, rows, [&](int x, int y) {
        const int row = clamp_index(top + y - halo, height);
        tile[y * columns + x] = read(row * width + clamp_index(left + x - halo, width));
    });
    Value pooled[ROWS_PER_THREAD] = {};
    for (int filter = 0; filter < filters; ++filter) {
        const float* taps = table + filter * TABLE_ROW;
        const int radius = taps[TABLE_ROW - 1];
        __syncthreads();
        if (separable) {
            for_each_cell(columns, TILE_Y, [&](int x, int y) {
                const Value* at = tile + (y + halo) * columns + x;
                Value sum = taps[TABLE_DOWN] * at[0];
                for (int d = 1; d <= radius; ++d)
                    sum = sum + taps[TABLE_DOWN + d] *
                                    (seen(*at, at[-d * columns]) + seen(*at, at[d * columns]));
                smoothed[y * columns + x] = sum;
            });
            __syncthreads();
        }
#pragma unroll
        for (int part = 0; part < ROWS_PER_THREAD; ++part) {
            const int cell = (threadIdx.y + part * BLOCK_Y) * columns + threadIdx.x + halo;
            Value sum = {};
            if (separable) {
                const Value* at = smoothed + cell;
                sum = taps[0] * *at;
                for (int d = 1; d <= radius; ++d)
                    sum = sum + taps[d] * (seen(*at, at[-d]) + seen(*at, at[d]));
            } else {
                const Value* at = tile + cell + columns;
#pragma unroll
                for (int tap = 0; tap < 9; ++tap)
                    sum = sum + taps[tap] * seen(*at, at[(tap / 3 - 1) * columns + tap % 3 - 1]);
            }
            pooled[part] = filter ? greater(pooled[part], sum) : sum;
        }
    }
#pragma unroll
    for (int part = 0; part < ROWS_PER_THREAD; ++part) {
        const int x = left + threadIdx.x, y = top + threadIdx.y + part * BLOCK_Y;
        if (x < width && y < height) write(x, y, pooled[part]);
    }
}

// `colour_table` holds the sRGB curve's 256 values, and then the matrix to XYZ.
__device__ inline Lab to_lab(const unsigned char* rgb, const float* colour_table) {
    const float red = colour_table[rgb[0]], green = colour_table[rgb[1]];
    const float blue = colour_table[rgb[2]];
    float f[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const float* mix = colour_table + 256 + 3 * axis;
        const float t = mix[0] * red + mix[1] * green + mix[2] * blue;
        f[axis] = t > 216.f / 24389.f ? exp2f(log2f(t) / 3) : t * (841.f / 108.f) + 4.f / 29.f;
    }
    return {116.f * f[1] - 16.f, 500.f * (f[0] - f[1]), 200.f * (f[1] - f[2])};
}

// Lab is never stored: making it from three bytes is cheaper than reading twelve.
extern "C" __global__ void make_guide(const unsigned char* rgb, int pixel_bytes,
                                      const float* colour_table, int width, int height,
                                      const float* table, int filters, int halo, int separable,
                                      float4* guide) {
    filter_tile<Lab>(
        width, height, table, filters, halo, separable,
        [&](int pixel) { return to_lab(rgb + pixel_bytes * pixel, colour_table); },
        [](Lab, Lab value) { return value; },
        [&](int x, int y, Lab p) { guide[y * width + x] = make_float4(p.l, p.a, p.b, 0.f); });
}
