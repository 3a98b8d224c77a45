// The AMLE interpolator. A block runs several Jacobi iterations on its tile in shared memory, on a
// halo that shrinks by `radius` with each. Distances are recomputed, as that beats storing them.

struct AmleStep {
    float kc_kx, aspect, relax;
    bool steady;
    float surface;  // 0 unless depth is sharp

    __device__ __forceinline__ float weight(const Lab* guide, int other, int dx, int dy) const {
        return 1.f / (dx * dx + aspect * (dy * dy) + kc_kx * colour_distance(*guide, guide[other]));
    }

    // Only neighbours on the pixel's surface pull. If those on one side of it outvote all others,
    // the pixel joins the strongest of them.
    __device__ __forceinline__ float sharp(const float* u, const Lab* guide, int columns,
                                           int radius) const {
        struct Side {
            float votes = 0.f, strongest = 0.f, depth = 0.f;
            __device__ void vote(float w, float z) {
                votes += w;
                if (w > strongest) strongest = w, depth = z;
            }
        } nearer, farther;
        float up = -1e30f, down = 1e30f, strongest = 0.f, total = 0.f;
        for (int dy = -radius; dy <= radius; ++dy)
            for (int dx = -radius; dx <= radius; ++dx) {
                if (!dx && !dy) continue;
                const int other = dy * columns + dx;
                const float w = weight(guide, other, dx, dy), rise = u[other] - *u;
                const float slope = fabsf(rise) <= surface * *u ? rise * w : 0.f;
                if (-rise > surface * *u) nearer.vote(w, u[other]);
                if (rise > surface * *u) farther.vote(w, u[other]);
                up = fmaxf(up, slope), down = fminf(down, slope);
                strongest = fmaxf(strongest, w), total += w;
            }
        if (farther.votes > OUTVOTED * (total - farther.votes)) return farther.depth;
        if (nearer.votes > OUTVOTED * (total - nearer.votes)) return nearer.depth;
        return *u + relax * (up + down) / (2.f * strongest);
    }

    // `u` and `guide` point at the pixel, in rows of `columns`.
    __device__ __forceinline__ float operator()(const float* u, const Lab* guide, int columns,
                                                int radius) const {
        if (surface > 0.f) return sharp(u, guide, columns, radius);
        float up = -1e30f, down = 1e30f, w_up = 1.f, w_down = 1.f, strongest = 0.f;
        for (int dy = -radius; dy <= radius; ++dy)
            for (int dx = -radius; dx <= radius; ++dx) {
                if (!dx && !dy) continue;
                const int other = dy * columns + dx;
                const float w = weight(guide, other, dx, dy), slope = (u[other] - *u) * w;
                if (slope > up) up = slope, w_up = w;
                if (slope < down) down = slope, w_down = w;
                strongest = fmaxf(strongest, w);
            }
        return *u + relax * (up + down) / (steady ? 2.f * strongest : w_up + w_down);
    }
};

// On a lattice, `depth` has the held sites, and `trust` is null. `step_px` is 1 otherwise.
extern "C" __global__ void amle_iterate(const float* source, const float4* guide,
                                        const float* depth, const float* trust,
                                        const ReturnList* found, int step_px, int amle_margin,
                                        int width, int height, int radius, int iterations,
                                        float kc_kx, float aspect, float relax, int steady,
                                        float surface, float* target) {
    const int first_row = nearest_site(~found->not_first_row, step_px, height) - amle_margin;
    const int last_row = nearest_site(found->last_row, step_px, height) + amle_margin;
    const int halo = radius * iterations, columns = TILE_X + 2 * halo, rows = TILE_Y + 2 * halo;
    const int left = blockIdx.x * TILE_X - halo, top = blockIdx.y * TILE_Y - halo;
    float *before = shared_memory, *after = before + columns * rows;
    Lab* colours = reinterpret_cast<Lab*>(after + columns * rows);
    for_each_cell(columns, rows, [&](int x, int y) {
        const int pixel = clamp_index(top + y, height) * width + clamp_index(left + x, width);
        before[y * columns + x] = source[pixel];
        colours[y * columns + x] = as_lab(guide[pixel]);
    });
    const AmleStep step{kc_kx, aspect, relax, steady != 0, surface};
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
            const float z = depth[pixel];
            if (z > 0.f && (surface == 0.f || fabsf(z - value) <= surface * value))
                value = trust ? (1.f - trust[pixel]) * value + trust[pixel] * z : z;
            if (margin < halo)
                after[(margin + row) * columns + margin + column] = value;
            else if (x == left + margin + column && y == top + margin + row)
                target[pixel] = value;
        });
        float* const swapped = before;
        before = after, after = swapped;
    }
}
