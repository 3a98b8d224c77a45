// The quadrant seed's network: `network_inputs` and `network_outputs` in the oracle. One thread
// does a site's four candidates, so that each weight that it loads serves four times.

constexpr int FIRST = 0, CONTEXT = FIRST + (INPUTS + 1) * UNITS, SECOND = CONTEXT + UNITS * UNITS;
constexpr int LAST = SECOND + (UNITS + 1) * UNITS, WEIGHTS = LAST + (UNITS + 1) * OUTPUTS;

__device__ inline float ratio(float a, float b) {
    return (a - b) / (fabsf(a - b) + 0.1f * (a + b));
}
__device__ inline float soft(float value, float half) { return value / (fabsf(value) + half); }

struct Colours {
    const float4 *guide, *of_returns;  // the second is by pixel
    int step, columns;                 // the pixels between the guide's samples, and its width

    __device__ Lab at(float x, float y) const {  // an eighth keeps every precision off the ties
        const float per = 1.f / step, half = 0.5f * step + 0.125f;
        return as_lab(guide[int((y + half) * per) * columns + int((x + half) * per)]);
    }
};

// How the colour changes on the way from the site to a candidate, over samples between the two.
struct Path {
    float lightness, chroma, total = 0.f, greatest = 0.f;

    __device__ __forceinline__ Path(const Site& site, int q, Colours colours) {
        const Candidate& c = site.c[q];
        const float back = 0.5f * (colours.step - 1);
        const float x = site.x + (q % 2 ? -back : back), y = site.y + (q / 2 ? -back : back);
        const Lab own = colours.at(site.x, site.y);
        Lab last = own;
#pragma unroll
        for (int k = 1; k <= LINE_STEPS; ++k) {
            const float share = float(k) / LINE_STEPS;
            const Lab next = k < LINE_STEPS ? colours.at(x - share * c.dx, y - share * c.dy)
                             : c.there()    ? as_lab(colours.of_returns[c.pixel])
                                            : own;
            const float step =
                fabsf(next.l - last.l) + fabsf(next.a - last.a) + fabsf(next.b - last.b);
            total += step, greatest = fmaxf(greatest, step), last = next;
        }
        lightness = fabsf(last.l - own.l), chroma = fabsf(last.a - own.a) + fabsf(last.b - own.b);
    }
};

// Takes one input after another, so that they need not all be held at once.
struct FirstLayer {
    const float* row;
    float (&sums)[4][UNITS];

    template <class Input>
    __device__ __forceinline__ void operator()(Input of_quadrant) {
        EACH_QUADRANT(q) {
            const float value = of_quadrant(q);
#pragma unroll
            for (int unit = 0; unit < UNITS; ++unit) sums[q][unit] += value * row[unit];
        }
        row += UNITS;
    }
};

struct Advice {
    float outputs[4][OUTPUTS] = {}, extended_rise[4] = {}, bridge_rise[4] = {};  // by quadrant
    float least_edge = 0.f;  // the colour difference to the most similar candidate
};

__device__ __forceinline__ Advice consult(const float* weights, const Site& site, Survey survey,
                                          const float* hidden, Colours colours, float focal) {
    const Candidate* c = site.c;
    Advice advice;
    float count = 0.f, s = 0.f, lower[4][UNITS], plain_slope[4] = {};
    bool has_behind[4] = {};
    EACH_QUADRANT(q) {
        if (!c[q].there()) continue;
        count += 1.f, s += c[q].r;
        advice.extended_rise[q] = c[q].dx * survey.extended(c[q].pixel, facing_x(q)) +
                                  c[q].dy * survey.extended(c[q].pixel, facing_y(q));
        const bool upright = abs(c[q].dx) <= abs(c[q].dy);
        const int ahead = upright ? facing_y(q) : facing_x(q);
        const int* others = survey.neighbours[c[q].pixel].in;
        plain_slope[q] = survey.slopes[c[q].pixel].in[ahead],
        has_behind[q] = others[ahead ^ 1] >= 0;
        const float steeper =
            others[ahead] < 0 ? 0.f : plain_slope[q] - (upright ? c[q].slope_y : c[q].slope_x);
        advice.bridge_rise[q] = c[q].rise + (upright ? c[q].dy : c[q].dx) * steeper;
    }
    s = s / count + 0.5f;
    EACH_QUADRANT(q) {
#pragma unroll
        for (int unit = 0; unit < UNITS; ++unit)
            lower[q][unit] = weights[FIRST + INPUTS * UNITS + unit];
    }
    FirstLayer input{weights + FIRST, lower};
    const auto neighbour_ratio = [&](int q, int cone) {
        const int other = c[q].there() ? survey.neighbours[c[q].pixel].in[cone] : -1;
        return other < 0 ? 0.f : ratio(survey.depth[c[q].pixel], survey.depth[other]);
    };
    const auto partner = [&](int q, int other) {
        return c[other].there() ? ratio(c[other].planar, c[q].planar) : 0.f;
    };
    input([&](int) { return logf(120.f * s / focal) / 2; });
    input([&](int) { return logf(20.f * site.mean) / 2; });
    input([&](int q) { return abs(c[q].dx) / s; });
    input([&](int q) { return abs(c[q].dy) / s; });
    input([&](int q) { return 2.f * (c[q].r + 1.f - s) / (c[q].r + 1.f + s); });
    input([&](int q) { return q < 2 ? 0.5f : -0.5f; });
    input([&](int q) { return ratio(c[q].planar, site.mean); });
    input([&](int q) { return partner(q, q ^ 1); });
    input([&](int q) { return partner(q, q ^ 2); });
    input([&](int q) { return ratio(c[q].planar, c[q].v); });
    input([&](int q) { return ratio(moved(c[q].v, advice.extended_rise[q]), c[q].planar); });
    input([&](int q) { return neighbour_ratio(q, facing_x(q)); });
    input([&](int q) { return neighbour_ratio(q, facing_x(q) ^ 1); });
    input([&](int q) { return neighbour_ratio(q, facing_y(q)); });
    input([&](int q) { return neighbour_ratio(q, facing_y(q) ^ 1); });
    input([&](int q) { return c[q].there() ? 2.f * hidden[c[q].pixel] : 0.f; });
    input([&](int q) { return soft(c[q].slope_y * focal, GROUND_SLOPE); });
    input([&](int q) { return soft(plain_slope[q] * focal, GROUND_SLOPE); });
    input([&](int q) { return float(!has_behind[q]); });
    const Path paths[4] = {
        {site, 0, colours}, {site, 1, colours}, {site, 2, colours}, {site, 3, colours}};
    input([&](int q) { return 2.f * soft(paths[q].lightness, 10.f); });
    input([&](int q) { return 2.f * soft(paths[q].chroma, 8.f); });
    input([&](int q) { return 2.f * soft(paths[q].total, 25.f); });
    input([&](int q) { return 2.f * soft(paths[q].greatest, 12.f); });
    static_assert(INPUTS == 23);
    advice.least_edge = 1e6f;
    EACH_QUADRANT(q)
        if (c[q].there())
            advice.least_edge = fminf(advice.least_edge, paths[q].lightness + paths[q].chroma);

    float context[UNITS] = {};
    EACH_QUADRANT(q) {
        const float share = (c[q].prior + c[q].there() / count) / 2;
#pragma unroll
        for (int unit = 0; unit < UNITS; ++unit)
            lower[q][unit] = fmaxf(lower[q][unit], 0.f), context[unit] += share * lower[q][unit];
#pragma unroll
        for (int o = 0; o < OUTPUTS; ++o)
            advice.outputs[q][o] = weights[LAST + UNITS * OUTPUTS + o];
    }
#pragma unroll 1
    for (int unit = 0; unit < UNITS; ++unit) {
        float common = weights[SECOND + UNITS * UNITS + unit];
#pragma unroll
        for (int k = 0; k < UNITS; ++k) common += context[k] * weights[CONTEXT + k * UNITS + unit];
        EACH_QUADRANT(q) {
            float upper = common;
#pragma unroll
            for (int k = 0; k < UNITS; ++k)
                upper += lower[q][k] * weights[SECOND + k * UNITS + unit];
#pragma unroll
            for (int o = 0; o < OUTPUTS; ++o)
                advice.outputs[q][o] += fmaxf(upper, 0.f) * weights[LAST + unit * OUTPUTS + o];
        }
    }
    return advice;
}
