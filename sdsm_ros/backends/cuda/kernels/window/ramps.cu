// Sharp depth from the window seed: `without_ramps` in the oracle. A thread per site.
extern "C" __global__ void blank_ramps(const int* picks, const float* depth,
                                       const ByCone<float>* toward, int width, int height,
                                       float surface, const float* trust, float* dense) {
    for_each_item((width + 1) / 2 * ((height + 1) / 2), [&](int index) {
        const Site site(index, picks, depth, toward, width, height);
        for (int y = site.y; y < min(site.y + 2, height); ++y)
            for (int x = site.x; x < min(site.x + 2, width); ++x) {
                const float v = 1.f / dense[y * width + x];
                bool supported = false;
                EACH_QUADRANT(q) {
                    const Candidate& one = site.c[q];
                    supported |= one.there() &&
                                 fabsf(v - one.planar) <= surface * one.planar + 3.f * one.slack;
                }
                const int pixel = y * width + x;
                const bool is_measured = depth[pixel] > 0.f && trust[pixel] >= 0.5f;
                if (!supported) dense[pixel] = is_measured ? depth[pixel] : not_a_number();
            }
    });
}
