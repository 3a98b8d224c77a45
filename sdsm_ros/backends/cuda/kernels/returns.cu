// Finding the returns, and the prefilter.

// A warp takes a row's words one after another. `depth` gets 0 where there is no return, unless it
// is `sparse` itself, which then has NaN or 0 there. `found` starts at zero.
extern "C" __global__ void index_returns(const float* sparse, int width, int height, float* depth,
                                         unsigned* words, ReturnList* found) {
    const int y = pixel_y(), lane = threadIdx.x, stride = (width + 31) / 32;
    const int first = blockIdx.x * 32, count = min(stride - first, 32);
    if (y >= height) return;
    unsigned own = 0, farthest = 0, not_nearest = 0;
    for (int word = 0, x = 32 * first + lane; word < count; ++word, x += 32) {
        const float z = x < width ? sparse[y * width + x] : 0.f;
        const bool is_return = z >= MIN_DEPTH && z <= MAX_DEPTH;
        if (depth != sparse && x < width) depth[y * width + x] = is_return ? z : 0.f;
        if (is_return)
            farthest = max(farthest, __float_as_uint(z)),
            not_nearest = max(not_nearest, ~__float_as_uint(z));
        if (const unsigned bits = __ballot_sync(~0u, is_return); word == lane) own = bits;
    }
    if (lane < count) words[y * stride + first + lane] = own;
    if (!__any_sync(~0u, own)) return;
    unsigned end = __popc(own), start = 0;  // of this lane's returns among the warp's
    for (int away = 1; away < 32; away *= 2) {
        const unsigned before = __shfl_up_sync(~0u, end, away);
        end += lane >= away ? before : 0;
        farthest = max(farthest, __shfl_xor_sync(~0u, farthest, away));
        not_nearest = max(not_nearest, __shfl_xor_sync(~0u, not_nearest, away));
    }
    if (lane == 31) {
        start = atomicAdd(&found->count, end);
        atomicMax(&found->farthest, farthest), atomicMax(&found->not_nearest, not_nearest);
        atomicMax(&found->last_row, unsigned(y)), atomicMax(&found->not_first_row, ~unsigned(y));
    }
    unsigned* place = reinterpret_cast<unsigned*>(found + 1) + __shfl_sync(~0u, start, 31) + end;
    for (place -= __popc(own); own; own &= own - 1)
        *place++ = y * width + 32 * (first + lane) + __ffs(own) - 1;
}

// `steps` is null, unless the spacing of the returns bounds the window.
extern "C" __global__ void prefilter(const ReturnList* found, const float* depth,
                                     const unsigned* words, int width, int height,
                                     const unsigned* steps, int reach_x, int reach_y, float sx,
                                     float sy, float t0, float tr, float slope, float gain,
                                     float threshold, int hard, int off, float* trust,
                                     float* hidden_shares) {
    const ReturnBits returns{words, width, height};
    found->for_each(width, [&](int x, int y) {
        float verdict = 1.f, hidden = 0.f;
        if (steps) {
            const int most = PREFILTER_SPACINGS * spacing_of(steps);
            reach_x = min(reach_x, most), reach_y = min(reach_y, most);
        }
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
