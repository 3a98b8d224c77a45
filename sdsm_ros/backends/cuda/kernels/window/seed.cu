// The first guess: each pixel takes a weighted mean of the returns in its window. 0 marks a hole.

extern "C" __global__ void make_seed(const float4* guide, int width, int height, float k,
                                     const unsigned* words, const float4* sources,
                                     const float* spatial, int reach_x, int reach_y, float* seed) {
    const int x = pixel_x(), y = pixel_y();
    if (x >= width || y >= height) return;
    const Lab colour = as_lab(guide[y * width + x]);
    float weighted = 0.f, total = 0.f;
    const ReturnBits returns{words, width, height};
    returns.for_each(x, y, reach_x, reach_y, [&](int pixel, int dx, int dy) {
        const float4 source = sources[pixel];
        const float w = source.y * spatial[(dy + reach_y) * (2 * reach_x + 1) + dx + reach_x] /
                        (1.f + k * colour_distance(colour, as_lab(guide[pixel])));
        weighted += w * (source.x / fmaxf(1.f - source.z * dy, 0.5f));
        total += w;
    });
    seed[y * width + x] = total > 0.f ? weighted / total : 0.f;
}
