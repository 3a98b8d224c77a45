// The verdict on each held return: the twin of cpu/scene/vetting.py. The returns are in any order,
// which changes nothing, as all that they add up is whole numbers, and ties go by `rank`.

struct alignas(16) Held {
    float3 point;
    float depth;
    float3 colour, seen;
    int pixel, cell, age, state, first_cell;
    bool is_passed, stands_out;

    __device__ unsigned rank() const { return (1024 - age) << 16 | first_cell; }  // newer, and lower
    __device__ bool is_there() const { return state == SHOWN || state == RESTING; }
};

struct Pool {
    unsigned claimed;  // which may be more than there is room for
    Held held[MOST_HELD];

    template <class Visit>
    __device__ void for_each(Visit visit) {
        for_each_item(min(claimed, unsigned(MOST_HELD)), [&](int index) { visit(held[index]); });
    }
};

// It starts at zero, so the least depths are kept as the complements of their bits.
struct Tallies {
    float gain;
    unsigned is_relit, ratios[GAIN_BINS], votes[CUBE_SLOTS][3];
    struct {
        unsigned foremost, foremost_shown, newest, is_covered;
    } cells[1];  // and so on, for each cell
};

__device__ inline float difference(float3 a, float3 b) {
    return greatest({fabsf(a.x - b.x), fabsf(a.y - b.y), fabsf(a.z - b.z)});
}
__device__ inline float brightness(float3 a) { return a.x + a.y + a.z + 1.f; }
__device__ inline bool is_blank(float3 a) {
    return greatest(a) < DARKEST || -greatest(a * -1.f) > BRIGHTEST;
}

// 31 bits for the voxel of edge 1 that has this point.
__device__ inline unsigned hashed(float3 p, unsigned level) {
    const auto whole = [](float value) { return unsigned(int(floorf(value))); };
    level ^= whole(p.x) * 73856093u ^ whole(p.y) * 19349663u ^ whole(p.z) * 83492791u;
    return level * 0x2545F491ull >> 16 & 0x7FFFFFFF;
}
__device__ inline int cube_slot(float3 p) { return hashed(p * (1.f / CUBE_M), 0) % CUBE_SLOTS; }

extern "C" __global__ void place_held(const Chart* chart, Pool* pool, Tallies* tallies,
                                      const unsigned char* rgb, const bool* body) {
    const int width = chart->width, height = chart->height;
    pool->for_each([&](Held& one) {
        one.point = chart->moved(one.point);
        one.pixel = one.cell = -1, one.is_passed = one.stands_out = false, ++one.age;
        const float3 at = chart->camera.project(one.point, 0.f, width, height, 0.f);
        if (!(fabsf(at.x) >= 0.f)) return;
        const int x = rintf(fminf(fmaxf(at.x, 0.f), width - 1));
        const int y = rintf(fminf(fmaxf(at.y, 0.f), height - 1));
        const float z = chart->camera.moved(2, one.point);
        const float outside = fmaxf(fabsf(at.x - x), fabsf(at.y - y)) * fmaxf(z, 1.f);
        if (at.z == 0.f && outside > RIM_M * chart->camera.lens[0]) return;
        if (body && body[y * width + x]) return;
        one.pixel = y * width + x, one.depth = z, one.seen = chart->colour_at(rgb, x, y);
        if (at.z == 0.f) return;
        one.cell = chart->cell_at(x, y);
        if (one.is_there()) atomicMax(&tallies->cells[one.cell].foremost, ~__float_as_uint(z));
        if (one.state != SHOWN || is_blank(one.seen) || is_blank(one.colour)) return;
        const float octaves = log2f(brightness(one.seen) / brightness(one.colour));
        const int bin = octaves * BINS_PER_OCTAVE + 0.5f * GAIN_BINS;
        atomicAdd(tallies->ratios + clamp_index(bin, GAIN_BINS), 1u);
    });
}

// One thread.
extern "C" __global__ void find_gain(Tallies* tallies) {
    const unsigned* ratios = tallies->ratios;
    unsigned count = 0, below = 0, steady = 0;
    for (int bin = 0; bin < GAIN_BINS; ++bin) count += ratios[bin];
    int median = count ? 0 : GAIN_BINS / 2;
    while (2 * (below + ratios[median]) < count) below += ratios[median++];
    for (int bin = max(median - STEADY_BINS, 0); bin < min(median + STEADY_BINS + 1, GAIN_BINS); ++bin)
        steady += ratios[bin];
    tallies->gain = exp2f(float(median - GAIN_BINS / 2) / BINS_PER_OCTAVE);
    tallies->is_relit = 2 * steady < count;
}

extern "C" __global__ void find_passed(const Chart* chart, Pool* pool, const RayCube* cube) {
    pool->for_each([&](Held& one) {
        one.is_passed |= cube->has_passed(chart->camera.moved(one.point) - cube->origin, chart->noise);
    });
}

// Bits for a cell's four neighbours and then itself.
struct Surroundings {
    int there = 0, nearer = 0, farther = 0, alike = 0;

    __device__ Surroundings(const Chart& chart, const Sample* cells, int cell, float z, float3 seen) {
        for (int side = 0; side < 5; ++side) {
            const int other = side < 4 ? cells[cell].neighbours[side] : cell;
            if (other < 0 || cells[other].depth == 0.f) continue;
            there |= 1 << side;
            nearer |= (cells[other].depth < z - chart.margin(z)) << side;
            farther |= (cells[other].depth > z + chart.margin(z)) << side;
            if (difference(cells[other].colour, seen) >= chart.colour_limit) continue;
            alike |= 1 << side;
            nearer |= (side < 2 && cells[other].depth < COVERING_SHARE * z) << 4;
        }
    }
};

__device__ inline int match_nearby(const Chart& chart, const unsigned char* rgb, const Held& one) {
    const int width = chart.width, apart = max(chart.cell_size >> 2, 1);
    float limit = chart.colour_limit;
    int best = -1;
    for (int ring = apart; ring < 3 * apart && best < 0; ring += apart)
        for (int tap = 0; tap < 9; ++tap) {
            const int x = one.pixel % width + ring * (tap % 3 - 1);
            const int y = one.pixel / width + ring * (tap / 3 - 1);
            if (tap == 4 || unsigned(x) >= width || unsigned(y) >= chart.height) continue;
            const float found = difference(chart.colour_at(rgb, x, y), one.colour);
            if (found < limit) best = y * width + x, limit = found;
        }
    return best;
}

__device__ inline int verdict(const Chart& chart, const Sample* cells, const unsigned char* rgb,
                              Tallies* tallies, Held& one) {
    const float z = one.depth, limit = chart.colour_limit;
    Surroundings at(chart, cells, one.cell, z, one.seen);
    const auto encloses = [](int bits) { return bits >= 16 || (bits & 3) == 3 || (bits & 12) == 12; };
    const auto cover = [&] {
        if (one.state == SHOWN) atomicOr(&tallies->cells[one.cell].is_covered, 1u);
    };
    if (at.there & ~(at.nearer | at.farther) & 16) return DROPPED;
    if (encloses(at.nearer)) return cover(), one.is_passed ? LEFT_PLACE : RESTING;
    const bool is_confirmed = encloses(at.there) && !(at.nearer | at.farther);
    if (chart.is_blind || tallies->is_relit || is_blank(one.seen))
        return one.is_passed ? LEFT_PLACE : is_confirmed ? SHOWN : RESTING;
    if (difference(one.colour, one.seen) <= limit) {
        one.colour = one.colour - (one.colour - one.seen) * COLOUR_UPTAKE;
    } else if (const int pixel = match_nearby(chart, rgb, one); pixel >= 0) {
        one.pixel = pixel, one.cell = chart.cell_at(pixel % chart.width, pixel / chart.width);
        at = Surroundings(chart, cells, one.cell, z, one.colour);
    } else {
        if (one.is_passed || at.alike & at.farther) return LEFT_PLACE;
        if (is_confirmed && difference(one.colour, one.seen) < 2.f * limit) return SHOWN;
        const float3 shaded = one.colour * (brightness(one.seen) / brightness(one.colour));
        const float foremost = __uint_as_float(~tallies->cells[one.cell].foremost);
        const bool is_covered = at.alike & at.nearer || foremost < z - chart.margin(z);
        if (is_covered) return cover(), RESTING;
        if (2.f * difference(shaded, one.seen) >= limit) return LOST;
        return one.age > YOUNG_SWEEPS ? RESTING : DROPPED;
    }
    if (one.is_passed && (at.alike & at.farther || !at.there)) return LEFT_PLACE;
    one.stands_out = at.farther && !(at.alike & at.farther);
    return (encloses(at.there) && at.farther == at.there && at.alike) || at.there >= 16 ? RESTING : SHOWN;
}

extern "C" __global__ void judge_held(const Chart* chart, Pool* pool, Tallies* tallies,
                                      const Sample* cells, const unsigned char* rgb) {
    pool->for_each([&](Held& one) {
        if (one.state == PASSING) return void(one.state = DROPPED);
        const bool is_in_view = one.cell >= 0, is_lone = one.state == UNCONFIRMED;
        const bool is_relit = tallies->is_relit && is_in_view && one.state == SHOWN;
        one.colour = is_relit ? one.seen : one.colour * tallies->gain;
        if (is_lone && is_in_view && chart->is_supported(cells, one.cell, one.depth))
            one.state = RESTING;
        const int was = one.state;
        const int lives = was > RESTING        ? CLEARING_SWEEPS
                          : was == UNCONFIRMED ? min(UNCONFIRMED_SWEEPS, chart->oldest)
                                               : chart->oldest;
        if (one.age >= lives) {
            one.state = DROPPED;
        } else if (one.is_there()) {
            one.state = is_in_view      ? verdict(*chart, cells, rgb, tallies, one)
                        : one.is_passed ? LEFT_PLACE
                                        : RESTING;
            if (chart->is_blind && one.state == RESTING && one.age <= YOUNG_SWEEPS)
                one.state = DROPPED;
            if (one.state > RESTING) one.age = 0;
        }
        const bool has_gone = one.state > RESTING && one.state < DROPPED;
        const int vote = one.state == LEFT_PLACE && one.age == 0 ? 1 : 2 * has_gone;
        if (vote || (is_in_view && was <= RESTING))
            atomicAdd(&tallies->votes[cube_slot(one.point)][vote], 1u);
    });
}

extern "C" __global__ void outvote_held(const Chart* chart, Pool* pool, Tallies* tallies) {
    pool->for_each([&](Held& one) {
        if (one.age <= OUTVOTED_SWEEPS && one.is_there() && !one.stands_out) {
            const unsigned* votes = tallies->votes[cube_slot(one.point)];
            const int staying = votes[0], left = votes[1], gone = left + votes[2];
            if (100 * (left - 1) > LEFT_PERCENT * (left + staying) ||
                100 * (gone - 1) > GONE_PERCENT * (gone + staying))
                one.state = LOST, one.age = 0;
        }
        if (one.state != SHOWN) return;
        bool is_covered = !chart->may_show;
        for (int dy = -COVER_CELLS; dy <= COVER_CELLS; ++dy)
            for (int dx = -COVER_CELLS; dx <= COVER_CELLS; ++dx) {
                const int cell = one.cell + dy * chart->columns + dx;
                is_covered |= tallies->cells[clamp_index(cell, chart->columns * chart->rows)].is_covered;
            }
        if (is_covered) one.state = RESTING;
        else atomicMax(&tallies->cells[one.cell].foremost_shown, ~__float_as_uint(one.depth));
    });
}

extern "C" __global__ void claim_cells(const Chart* chart, Pool* pool, Tallies* tallies) {
    pool->for_each([&](Held& one) {
        if (one.state != SHOWN) return;
        const float foremost = __uint_as_float(~tallies->cells[one.cell].foremost_shown);
        if (one.depth - chart->margin(one.depth) > foremost) one.state = RESTING;
        else atomicMax(&tallies->cells[one.cell].newest, one.rank());
    });
}

extern "C" __global__ void show_held(Pool* pool, const Tallies* tallies, float* sparse) {
    pool->for_each([&](Held& one) {
        if (one.state != SHOWN) return;
        if (tallies->cells[one.cell].newest == one.rank()) sparse[one.pixel] = one.depth;
        else one.state = DROPPED;
    });
}
