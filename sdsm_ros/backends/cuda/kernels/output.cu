// The second bank, and which pixels are known: `output` in both oracles.

// A bit for each pixel of the block's tile that has a return within `gap` along both axes. A row of
// returns is looked at once for the whole tile. `covered` is ready after the next barrier.
__device__ inline void cover_tile(ReturnBits returns, int gap, unsigned* covered) {
    const int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    if (thread_rank() < TILE_Y) covered[thread_rank()] = gap > 0 ? 0 : ~0u;
    __syncthreads();
    const int end = gap > 0 ? min(top + TILE_Y + gap, returns.height) : 0;
    for (int row = max(top - gap, 0) + thread_rank(); row < end; row += BLOCK_THREADS) {
        unsigned bits = returns.word(row, blockIdx.x);
        for (int step = 0; step < gap && bits && ~bits; ++step) bits |= bits << 1 | bits >> 1;
        if (const int x = returns.last_in(row, left - gap, left - 1); x >= 0)
            bits |= ~0u >> max(left + 31 - x - gap, 0);
        if (const int x = returns.first_in(row, left + 32, left + 31 + gap); x >= 0)
            bits |= ~0u << max(x - gap - left, 0);
        for (int y = max(row - gap, top); bits && y <= min(row + gap, top + TILE_Y - 1); ++y)
            atomicOr(&covered[y - top], bits);
    }
}

// `confidence` and `usable` are the quadrant seed's, or null. With a `surface`, depth is sharp.
// On a lattice `depth` is null too, as the returns come later.
extern "C" __global__ void make_output(const float* interpolated, const float* depth,
                                       const float* trust, const unsigned* words,
                                       const ReturnList* found, int max_gap, float surface,
                                       const unsigned* usable, float* confidence, int width,
                                       int height, const float* table, int filters, int halo,
                                       int separable, float* dense) {
    __shared__ unsigned covered[TILE_Y];
    cover_tile({words, width, height}, max_gap, covered);
    const float high = found->high(), low = found->low();
    filter_tile<float>(
        width, height, table, filters, halo, separable,
        [&](int pixel) { return interpolated[pixel]; },
        [&](float centre, float z) {
            return surface == 0.f || fabsf(z - centre) <= surface * centre ? z : centre;
        },
        [&](int x, int y, float z) {
            const int pixel = y * width + x;
            float sure = confidence ? confidence[pixel] : 1.f;
            bool known = sure > 0.f || !(surface > 0.f || max_gap == AUTO_GAP);
            z = fminf(fmaxf(z, low), high);
            if (const float measured = surface > 0.f && depth ? depth[pixel] : 0.f;
                measured > 0.f) {
                const bool isolated = !ReturnBits{usable, width, height}.has(x, y);
                const bool lost = !known || fabsf(z - measured) > surface * measured;
                if (lost && (isolated || trust[pixel] >= 0.5f))
                    z = measured, sure = isolated ? ISOLATED_CONFIDENCE : RETURN_CONFIDENCE,
                    known = true;
            }
            known &= high > 0.f && covered[y % TILE_Y] >> threadIdx.x & 1;
            dense[pixel] = known ? z : not_a_number();
            if (confidence) confidence[pixel] = known ? sure : 0.f;
        });
}
