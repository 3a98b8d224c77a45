// The quadrant seed: `sites` and `seed` in the oracle. A site has a depth, which is 0 for a hole,
// and a confidence, which is 0 for a blank.

struct SiteRules {
    int spacing;  // 0 unless the mask follows it
    int reach;
    float focal, surface, agreement, noise, outline, corners;  // as in tables.py
};

// At the edge of the scan, where sharp depth stops at an outline.
__device__ inline bool is_outer(const Site& site, SiteRules rules) {
    bool outer = false;
    EACH_QUADRANT(q) outer |= site.c[q].blocks() > 2 * rules.spacing + 4;
    return outer && rules.outline > 0.f;
}

// In a corner, every plane that leads to it lies behind the ramp between their returns.
__device__ __forceinline__ float nearest_plane(const Site& site, Survey survey) {
    float nearest = 0.f;
    EACH_QUADRANT(q) {
        const Candidate& c = site.c[q];
        if (!c.there()) return 1e6f;
        const float rise = c.dx * survey.extended(c.pixel, facing_x(q)) +
                           c.dy * survey.extended(c.pixel, facing_y(q));
        nearest = fmaxf(nearest, moved(c.v, rise));
    }
    return nearest;
}

// Within the automatic mask, or `times` as far from the nearest candidate.
__device__ inline bool is_near(const Site& site, int spacing, int reach, int times) {
    return !spacing ||
           site.is_within(times * (3 * spacing / 4 + 2), min(3 * spacing + reach / 4, reach));
}

__device__ inline float grown(float logit) {
    return expf(fminf(fmaxf(logit, -MAX_LOGIT), MAX_LOGIT));
}

__device__ __forceinline__ float2 decide(const Site& site, float opening, const Advice& advice,
                                         Survey survey, SiteRules rules) {
    const Candidate* c = site.c;
    const float most = rules.corners > 0.f ? nearest_plane(site, survey) : 1e6f;
    float weight[4], v[4], error[4], total = 0.f;
    EACH_QUADRANT(q) {
        const float* o = advice.outputs[q];
        total += weight[q] = c[q].prior * grown(opening * o[0]);
        const auto share = [&](int output) { return opening / (1.f + grown(o[output])); };
        const float rise = mix(c[q].rise, advice.extended_rise[q], share(2)) * (1.f - share(1));
        v[q] = fminf(moved(c[q].v, mix(rise, advice.bridge_rise[q], share(4))), most);
        error[q] =
            (ERROR_SHARE + ERROR_PER_RADIAN * c[q].r / rules.focal) * grown(opening * o[3]) / v[q];
    }
    EACH_QUADRANT(q) weight[q] /= total;

    // The weight of the candidates that count, and their weighted depth.
    float agreeing = 0.f, z = 0.f, best = -1.f;
    const bool split = rules.surface > 0.f && opening > 0.f;
    EACH_QUADRANT(q) {
        if (q && !split) break;
        float share = 0.f, sum = 0.f;
        EACH_QUADRANT(other)
            if (!split || fabsf(v[other] - v[q]) <=
                              (rules.surface + rules.noise * v[q]) * v[q] + 2.f * site.slack)
                share += weight[other], sum += weight[other] / v[other];
        const float support = c[q].there() ? share + 0.01f * weight[q] : 0.f;
        if (support > best) best = support, agreeing = share, z = sum;
    }
    z /= agreeing;

    float doubt = HALVING_ERROR_M;
    bool behind_one = false, before_one = false;
    EACH_QUADRANT(q) {
        doubt += weight[q] * (fabsf(1.f / v[q] - z) + error[q]);
        before_one |= c[q].there() && (z - rules.noise) * c[q].v <= BEYOND_CANDIDATES;
        behind_one |= c[q].there() && (z + rules.noise) * c[q].v >= 1.f / BEYOND_CANDIDATES;
    }
    bool known = true;
    if (rules.surface > 0.f)
        known = (!split || agreeing >= rules.agreement) && before_one && behind_one;
    known &= is_near(site, rules.spacing, rules.reach, 1);
    known &= !(is_outer(site, rules) && advice.least_edge > rules.outline);
    return make_float2(z, known ? HALVING_ERROR_M / doubt : 0.f);
}

// Decides the sites that need no network, and lists the others, in any order, after their count in
// `queue`, which starts at zero. They are few and scattered, and would hold up every warp.
extern "C" __global__ void gate_sites(const int* picks, const float* depth,
                                      const ByCone<float>* toward, int width, int step, int columns,
                                      int count, float gate, const unsigned* steps, int masked,
                                      int reach, float focal, float surface, float agreement,
                                      float noise, float outline, float corners, float2* sites,
                                      unsigned* queue, const ByCone<int>* neighbours,
                                      const ByCone<float>* slopes, int skips_far_sites) {
    const int spacing = spacing_of(steps);
    const SiteRules rules{masked * spacing, reach, focal,   surface,
                          agreement,        noise, outline, corners};
    for_each_item(count, [&](int index) {
        const Site site(index, picks, depth, toward, width, step, columns, count);
        if (site.nearest() > reach / 2 || !is_near(site, skips_far_sites * spacing, reach, 3))
            sites[index] = make_float2(0.f, 0.f);
        else if (site.opening(gate) > 0.f ||
                 (is_outer(site, rules) && is_near(site, spacing, reach, 1)))
            queue[1 + atomicAdd(queue, 1u)] = index;
        else
            sites[index] = decide(site, 0.f, {}, {depth, neighbours, slopes}, rules);
    });
}

// A thread per place in the queue. In a loop, compilers keep weights in registers until they spill.
extern "C" __global__ void weigh_sites(
    const int* picks, const float* depth, const ByCone<float>* toward, int width, int step,
    int columns, int count, float gate, const unsigned* steps, int masked, int reach, float focal,
    float surface, float agreement, float noise, float outline, float corners, float2* sites,
    const unsigned* queue, const ByCone<int>* neighbours, const ByCone<float>* slopes,
    const float* network, const float* hidden, const float4* guide, const float4* return_colours) {
    alignas(16) __shared__ float weights[WEIGHTS];
    const unsigned first = blockIdx.x * blockDim.x, place = first + threadIdx.x;
    if (first >= queue[0]) return;
    for (int index = threadIdx.x; index < WEIGHTS; index += blockDim.x)
        weights[index] = network[index];
    __syncthreads();
    if (place >= queue[0]) return;
    const int index = queue[1 + place];
    const Site site(index, picks, depth, toward, width, step, columns, count);
    const Advice advice = consult(weights, site, {depth, neighbours, slopes}, hidden,
                                  {guide, return_colours, step, columns}, focal);
    sites[index] = decide(
        site, site.opening(gate), advice, {depth, neighbours, slopes},
        {masked * spacing_of(steps), reach, focal, surface, agreement, noise, outline, corners});
}

// Gives each site the mean expected error of the nine around it that are not blank.
extern "C" __global__ void share_doubt(const float2* sites, int columns, int rows, float* depth,
                                       float* confidence) {
    const int column = pixel_x(), row = pixel_y(), index = row * columns + column;
    if (column >= columns || row >= rows) return;
    const float2 own = sites[index];
    float known = 0.f, doubt = 1e-30f;
    if (own.y > 0.f)
#pragma unroll
        for (int other = 0; other < 9; ++other) {
            const int dx = other % 3 - 1, dy = other / 3 - 1;
            const bool inside = unsigned(column + dx) < columns && unsigned(row + dy) < rows;
            if (const float sure = inside ? sites[index + dy * columns + dx].y : 0.f; sure > 0.f)
                known += 1.f, doubt += 1.f / sure;
        }
    depth[index] = own.x, confidence[index] = known / doubt;
}
