// The first guess: each pixel takes a weighted mean of the returns in its window. 0 marks a hole.

// `earlier_words` is null when the frame has no earlier returns.
extern "C" __global__ void make_seed(const float4* guide, int width, int height, float k,
                                     const unsigned* words, const float4* sources,
                                     const float* spatial, int reach_x, int reach_y,
                                     const unsigned* earlier_words, const float4* earlier_sources,
                                     const float* earlier_spatial, int earlier_reach, float* seed) {
    const int x = pixel_x(), y = pixel_y();
    if (x >= width || y >= height) return;
    const Lab colour = as_lab(guide[y * width + x]);
    float weighted = 0.f, total = 0.f;
    const auto gather = [&](const unsigned* bits, const float4* from, const float* by_offset,
                            int across, int down) {
        ReturnBits{bits, width, height}.for_each(x, y, across, down, [&](int pixel, int dx, int dy) {
            const float4 source = from[pixel];
            const float w = source.y * by_offset[(dy + down) * (2 * across + 1) + dx + across] /
                            (1.f + k * colour_distance(colour, as_lab(guide[pixel])));
            weighted += w * (source.x / fmaxf(1.f - source.z * dy, 0.5f));
            total += w;
        });
    };
    gather(words, sources, spatial, reach_x, reach_y);
    if (earlier_words)
        gather(earlier_words, earlier_sources, earlier_spatial, earlier_reach, earlier_reach);
    seed[y * width + x] = total > 0.f ? weighted / total : 0.f;
}
