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

// With a `surface`, no filter mixes depths that differ by more than that share.
// `words` may be null if `max_gap` is 0.
extern "C" __global__ void make_output(const float* interpolated, const unsigned* words,
                                       const ReturnList* found, int max_gap, float surface,
                                       int width, int height, const float* table, int filters,
                                       int halo, int separable, float* dense) {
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
            const bool known = high > 0.f && covered[y % TILE_Y] >> threadIdx.x & 1;
            dense[y * width + x] = known ? fminf(fmaxf(z, low), high) : not_a_number();
        });
}
