// The AMLE interpolator. A block runs several Jacobi iterations on its tile in shared memory, on a halo
// that shrinks by `radius` with each. Distances are recomputed, as that beats storing them.

struct AmleStep {
    float kc_kx, aspect, relax;
    bool steady;

    // `u` and `guide` point at the pixel, in rows of `columns`.
    __device__ __forceinline__ float operator()(const float* u, const Lab* guide, int columns,
                                                int radius) const {
        const Lab colour = *guide;
        float up = -1e30f, down = 1e30f, w_up = 1.f, w_down = 1.f, strongest = 0.f;
        for (int dy = -radius; dy <= radius; ++dy)
            for (int dx = -radius; dx <= radius; ++dx) {
                if (!dx && !dy) continue;
                const int other = dy * columns + dx;
                const float w = 1.f / (dx * dx + aspect * (dy * dy) +
                                       kc_kx * colour_distance(colour, guide[other]));
                const float slope = (u[other] - *u) * w;
                if (slope > up) up = slope, w_up = w;
                if (slope < down) down = slope, w_down = w;
                strongest = fmaxf(strongest, w);
            }
        return *u + relax * (up + down) / (steady ? 2.f * strongest : w_up + w_down);
    }
};

extern "C" __global__ void amle_iterate(const float* source, const float4* guide, const float* depth,
                                       const float* trust, const unsigned* range,
                                       int amle_margin, int width, int height, int radius,
                                       int iterations, float kc_kx, float aspect, float relax,
                                       int steady, float* target) {
    const int first_row = int(~range[3]) - amle_margin, last_row = range[2] + amle_margin;
    const int halo = radius * iterations, columns = TILE_X + 2 * halo, rows = TILE_Y + 2 * halo;
    const int left = blockIdx.x * TILE_X - halo, top = blockIdx.y * TILE_Y - halo;
    float *before = shared_memory, *after = before + columns * rows;
    Lab* colours = reinterpret_cast<Lab*>(after + columns * rows);
    for_each_cell(columns, rows, [&](int x, int y) {
        const int pixel = clamp_index(top + y, height) * width + clamp_index(left + x, width);
        before[y * columns + x] = source[pixel];
        colours[y * columns + x] = as_lab(guide[pixel]);
    });
    const AmleStep step{kc_kx, aspect, relax, steady != 0};
    for (int margin = radius; margin <= halo; margin += radius) {
        __syncthreads();
        for_each_cell(columns - 2 * margin, rows - 2 * margin, [&](int column, int row) {
            // A cell outside the image repeats the work of the nearest inside: borders replicate.
            const int x = clamp_index(left + margin + column, width);
            const int y = clamp_index(top + margin + row, height);
            const int cell = (y - top) * columns + x - left, pixel = y * width + x;
            float value = before[cell];
            if (y >= first_row && y <= last_row)  // a constant radius unrolls the usual case
                value = radius == 1 ? step(before + cell, colours + cell, columns, 1)
                                    : step(before + cell, colours + cell, columns, radius);
            if (const float z = depth[pixel]; z > 0.f)
                value = (1.f - trust[pixel]) * value + trust[pixel] * z;
            if (margin < halo)
                after[(margin + row) * columns + margin + column] = value;
            else if (x == left + margin + column && y == top + margin + row)
                target[pixel] = value;
        });
        float* const swapped = before;
        before = after, after = swapped;
    }
}
