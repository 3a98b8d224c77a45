// What the window seed needs of each return.

// The rise of inverse depth per row: the lesser of that towards the beams above and below.
__device__ inline float surface_slope(ReturnBits returns, const float* depth,
                                      const float* trust, int x, int y, int reach_x,
                                      int reach_y, float steepest) {
    const float v = 1.f / depth[y * returns.width + x];
    float rise_above = 0.f, above = 0.f, rise_below = 0.f, below = 0.f;
    returns.for_each(x, y, reach_x, 2 * reach_y, [&](int other, int dx, int dy) {
        if (abs(dy) <= reach_y / 4) return;
        const float distance = dx * dx + dy * dy, w = trust[other] / (distance * distance);
        const float rise = fminf(fmaxf((1.f / depth[other] - v) / dy, 0.f), steepest);
        if (dy < 0)
            rise_above += w * rise, above += w;
        else
            rise_below += w * rise, below += w;
    });
    if (above > 0.f && below > 0.f) return fminf(rise_above / above, rise_below / below);
    return above + below > 0.f ? (rise_above + rise_below) / (above + below) : 0.f;
}

// What the seed needs of a return, in one load: depth, weight, and relative slope.
__device__ inline float4 seed_source(float z, float trust, float near, float slope) {
    return make_float4(z, trust * powf(z / NEAR_REFERENCE, -near), slope * z, 0.f);
}

extern "C" __global__ void weigh_returns(const ReturnList* found, const float* depth,
                                         const float* trust, const unsigned* words, int width,
                                         int height, int reach_x, int reach_y, float near,
                                         float follow, float steepest, float4* sources) {
    const ReturnBits returns{words, width, height};
    found->for_each(width, [&](int x, int y) {
        const int pixel = y * width + x;
        const bool left_out = !reach_x && !reach_y && trust[pixel] < 0.5f;
        float slope = 0.f;
        if (follow > 0.f)
            slope = surface_slope(returns, depth, trust, x, y, reach_x, reach_y, steepest);
        sources[pixel] =
            seed_source(depth[pixel], left_out ? 0.f : trust[pixel], near, follow * slope);
    });
}
