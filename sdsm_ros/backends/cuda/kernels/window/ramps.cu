// Sharp depth from the window seed: `without_ramps` in the oracle. A thread per site.
extern "C" __global__ void blank_ramps(const int* picks, const float* depth,
                                       const ByCone<float>* toward, int width, int step,
                                       int columns, int count, int height, float surface,
                                       const float* trust, float* dense) {
    for_each_item(count, [&](int index) {
        const Site site(index, picks, depth, toward, width, step, columns, count);
        for (int y = site.y; y < min(site.y + step, height); ++y)
            for (int x = site.x; x < min(site.x + step, width); ++x) {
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
