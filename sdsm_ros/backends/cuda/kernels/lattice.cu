// From the pixels to a lattice, and back: `on_sites` and `on_pixels` in the oracle.

// The binomial mean of the 3×3 pixels around one.
__device__ inline uchar4 mean_colour(const unsigned char* rgb, int x, int y, int width,
                                     int height) {
    const int left = x ? -3 : 0, right = x + 1 < width ? 3 : 0;
    unsigned sums[3] = {8, 8, 8};
#pragma unroll
    for (int dy = -1; dy <= 1; ++dy) {
        const unsigned char* at = rgb + 3 * (clamp_index(y + dy, height) * width + x);
#pragma unroll
        for (int c = 0; c < 3; ++c) sums[c] += (at[left + c] + 2 * at[c] + at[right + c]) << !dy;
    }
    return make_uchar4(sums[0] >> 4, sums[1] >> 4, sums[2] >> 4, 0);
}

// `colours` has four bytes a site. `held` is cleared for `hold_sites`.
extern "C" __global__ void shrink(const unsigned char* rgb, int width, int height, int step,
                                  int columns, int rows, uchar4* colours, float* held) {
    const int column = pixel_x(), row = pixel_y(), site = row * columns + column;
    if (column >= columns || row >= rows) return;
    colours[site] = mean_colour(rgb, step * column, step * row, width, height), held[site] = 0.f;
}

extern "C" __global__ void colour_returns(const ReturnList* found, const unsigned char* rgb,
                                          const float* colour_table, int width, int height,
                                          float4* colours) {
    found->for_each(width, [&](int x, int y) {
        const uchar4 mean = mean_colour(rgb, x, y, width, height);
        const unsigned char levels[3] = {mean.x, mean.y, mean.z};
        const Lab p = to_lab(levels, colour_table);
        colours[y * width + x] = make_float4(p.l, p.a, p.b, 0.f);
    });
}

// The site nearest to each return gets its seed, as AMLE's boundary value.
extern "C" __global__ void hold_sites(const ReturnList* found, int width, int step, int columns,
                                      int rows, const float* seed, float* held) {
    found->for_each(width, [&](int x, int y) {
        const int site = nearest_site(y, step, rows) * columns + nearest_site(x, step, columns);
        held[site] = seed[site];
    });
}

// A site's depth, its two slopes and its confidence. The depth is negative where it bends.
extern "C" __global__ void describe_sites(const float* depth, const float* confidence, int columns,
                                          int rows, float bend, float4* planes) {
    const int column = pixel_x(), row = pixel_y(), site = row * columns + column;
    if (column >= columns || row >= rows) return;
    const float z = depth[site];
    const float left = column ? z - depth[site - 1] : 0.f,
                up = row ? z - depth[site - columns] : 0.f;
    const float right = column + 1 < columns ? depth[site + 1] - z : 0.f;
    const float down = row + 1 < rows ? depth[site + columns] - z : 0.f;
    const bool is_flat = fmaxf(fabsf(right - left), fabsf(down - up)) <= bend * z;
    planes[site] =
        make_float4(is_flat ? z : -z, lesser(left, right), lesser(up, down), confidence[site]);
}

// The four sites around some pixels.
struct Cell {
    float4 plane[4];
    unsigned colour[4];

    __device__ __forceinline__ bool is_calm() const {
        bool calm = true;
        EACH_QUADRANT(q) calm &= plane[q].x > 0.f && (plane[q].w > 0.f) == (plane[0].w > 0.f);
        return calm;
    }

    // Depth and confidence. Sharp depth keeps to the surface of the site with the strongest claim.
    __device__ __forceinline__ float2 by_colour(unsigned own, float k, float across, float down,
                                                float surface) const {
        float weight[4], z[4], best = 0.f, centre = 0.f, sure = 0.f, total = 1e-30f, sum = 0.f;
        EACH_QUADRANT(q) {
            const float dx = across - q % 2, dy = down - q / 2;
            const unsigned apart = __vabsdiffu4(own, colour[q]);
            weight[q] =
                (1.f - fabsf(dx)) * (1.f - fabsf(dy)) / (1.f + k * __dp4a(apart, apart, 0u));
            z[q] = fabsf(plane[q].x) + dx * plane[q].y + dy * plane[q].z;
        }
        if (surface == 0.f) {
            EACH_QUADRANT(q)
                total += weight[q], sum += weight[q] * z[q], sure += weight[q] * plane[q].w;
            return make_float2(sum / total, sure / total);
        }
        EACH_QUADRANT(q) {
            const float claim =
                weight[q] * (plane[q].w > 0.f ? 1.f : BLANK_CLAIM) * (1.f - TIE_BREAK * q);
            if (claim > best) best = claim, centre = z[q], sure = plane[q].w;
        }
        EACH_QUADRANT(q)
            if (fabsf(z[q] - centre) <= surface * centre)
                total += weight[q], sum += weight[q] * z[q];
        return make_float2(sum / total, sure);
    }
};

// A thread takes one column of pixels between two rows of sites. `confidence` may be null.
extern "C" __global__ void expand(const float4* planes, const unsigned* colours, int step,
                                  int columns, int rows, const unsigned char* rgb, int width,
                                  int height, const ReturnList* found, float k, float surface,
                                  int masked, float* dense, float* confidence) {
    const int x = pixel_x(), row = pixel_y();
    if (x >= width || row >= rows) return;
    const int column = x / step, site = row * columns + column;
    const int right = column + 1 < columns, below = row + 1 < rows ? columns : 0;
    Cell cell;
    EACH_QUADRANT(q) {
        const int corner = site + q % 2 * right + q / 2 * below;
        cell.plane[q] = planes[corner], cell.colour[q] = colours[corner];
    }
    const float4* p = cell.plane;
    const float per_step = 1.f / step, across = (x - step * column) * per_step;
    const float2 upper = make_float2(mix(p[0].x, p[1].x, across), mix(p[0].w, p[1].w, across));
    const float2 lower = make_float2(mix(p[2].x, p[3].x, across), mix(p[2].w, p[3].w, across));
    const bool is_hidden = masked && p[0].w + p[1].w + p[2].w + p[3].w == 0.f;
    const bool needs_colour = !is_hidden && !cell.is_calm();
    const float low = found->low(), high = found->high(), least = high == 0.f ? 2.f : masked - 1.f;
    const int lines = min(step, height - step * row);
#pragma unroll 1
    for (int line = 0, pixel = step * row * width + x; line < lines; ++line, pixel += width) {
        const float down = line * per_step;
        float2 own = make_float2(mix(upper.x, lower.x, down), mix(upper.y, lower.y, down));
        if (needs_colour) {
            const unsigned char* at = rgb + 3 * pixel;
            own = cell.by_colour(at[0] | at[1] << 8 | at[2] << 16, k, across, down, surface);
        }
        dense[pixel] = own.y > least ? fminf(fmaxf(own.x, low), high) : not_a_number();
        if (confidence) confidence[pixel] = own.y;
    }
}

// Smooth depth moves towards a return by its trust. In sharp depth, a trusted or an isolated one
// takes its pixel.
extern "C" __global__ void place_returns(const ReturnList* found, const float* depth,
                                         const float* trust, const unsigned* usable, int width,
                                         int height, float surface, float* dense,
                                         float* confidence) {
    found->for_each(width, [&](int x, int y) {
        const int pixel = y * width + x;
        const float z = depth[pixel], share = trust[pixel];
        if (surface == 0.f)
            dense[pixel] = (1.f - share) * dense[pixel] + share * z;
        else if (share >= 0.5f || !ReturnBits{usable, width, height}.has(x, y)) {
            if (confidence && !(fabsf(dense[pixel] - z) <= surface * z))
                confidence[pixel] = share >= 0.5f ? RETURN_CONFIDENCE : ISOLATED_CONFIDENCE;
            dense[pixel] = z;
        }
    });
}

// A block per tile of TILE_X × TILE_Y pixels. `confidence` may be null.
extern "C" __global__ void blank_gaps(const unsigned* words, int width, int height, int gap,
                                      float* dense, float* confidence) {
    __shared__ unsigned covered[TILE_Y];
    cover_tile({words, width, height}, gap, covered);
    __syncthreads();
    for (int row = threadIdx.y; row < TILE_Y; row += BLOCK_Y) {
        const int x = pixel_x(), y = blockIdx.y * TILE_Y + row;
        if (x >= width || y >= height || covered[row] >> threadIdx.x & 1) continue;
        dense[y * width + x] = not_a_number();
        if (confidence) confidence[y * width + x] = 0.f;
    }
}
