// Finding the returns, and the prefilter.

// Writes `depth` with 0 where there is no return. `range` starts at zero, and gets the greatest
// depth's bits and the complement of the least's, as positive floats order as their bits do. Then
// come the last row with a return, and the complement of the first, and the number of returns.
extern "C" __global__ void index_returns(const float* sparse, int width, int height, float* depth,
                                         unsigned* words, unsigned* range) {
    __shared__ unsigned row_bits[BLOCK_Y], block_range[5];
    const int x = pixel_x(), y = pixel_y(), rank = thread_rank();
    if (rank < BLOCK_Y) row_bits[rank] = 0;
    if (rank < 5) block_range[rank] = 0;
    __syncthreads();
    if (x < width && y < height) {
        const float z = sparse[y * width + x];
        const bool is_return = z >= MIN_DEPTH && z <= MAX_DEPTH;
        depth[y * width + x] = is_return ? z : 0.f;
        if (is_return) {
            atomicOr(&row_bits[threadIdx.y], 1u << threadIdx.x);
            atomicMax(&block_range[0], __float_as_uint(z));
            atomicMax(&block_range[1], ~__float_as_uint(z));
            atomicMax(&block_range[2], unsigned(y));
            atomicMax(&block_range[3], ~unsigned(y));
            atomicAdd(&block_range[4], 1u);
        }
    }
    __syncthreads();
    if (threadIdx.x == 0 && y < height) words[y * gridDim.x + blockIdx.x] = row_bits[threadIdx.y];
    if (rank < 4 && block_range[rank]) atomicMax(&range[rank], block_range[rank]);
    if (rank == 4 && block_range[4]) atomicAdd(&range[4], block_range[4]);
}

extern "C" __global__ void prefilter(const float* depth, const unsigned* words, int width,
                                     int height, int reach_x, int reach_y, float sx, float sy,
                                     float t0, float tr, float slope, float gain, float threshold,
                                     int hard, int off, float* trust, float* hidden_shares) {
    const ReturnBits returns{words, width, height};
    returns.for_each_in_tile([&](int x, int y) {
        float verdict = 1.f, hidden = 0.f;
        if (!off) {
            const float v = 1.f / depth[y * width + x];
            const float across = -0.5f / (sx * sx), down = -0.5f / (sy * sy);
            float covered = 0.f, total = 0.f;
            returns.for_each(x, y, reach_x, reach_y, [&](int other, int dx, int dy) {
                const float w = dx || dy ? expf(across * (dx * dx) + down * (dy * dy)) : 0.f;
                const float margin = t0 + tr * v + slope * max(dy, 0);
                covered += w * __saturatef((1.f / depth[other] - v) / margin - 1.f);
                total += w;
            });
            hidden = covered / (total + 1e-6f);
            const float soft = 1.f / (1.f + expf(fminf(gain * (hidden - threshold), 60.f)));
            verdict = hard ? float(hidden <= threshold) : soft;
        }
        trust[y * width + x] = fmaxf(verdict, TRUST_FLOOR), hidden_shares[y * width + x] = hidden;
    });
}
