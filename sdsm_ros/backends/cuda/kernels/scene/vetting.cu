// Earlier returns in the current image: the twin of cpu/scene/vetting.py. They are listed in
// any order, which changes nothing, as all that is summed is whole numbers.

struct alignas(16) Earlier {
    unsigned rank, pixel;  // the age, and then the cell that it was kept in
    float depth;           // 0 once it is dropped
    unsigned colours[2];   // then and now
    int cell, zone, difference;
};

// Of one earlier sweep. They start at zero, and follow the count of all candidates.
struct Exposure {
    unsigned count, before, now, noise;
};

struct Zone {
    int seen, changed, bounded, contradicted;
};

// A row of blocks for each earlier sweep.
extern "C" __global__ void project_earlier(const Kept* store, const int* slots,
                                         const Viewpoint* views, const unsigned char* rgb,
                                         int width, int height, int size, int columns, int rows,
                                         Earlier* found, unsigned* count, Exposure* exposures) {
    const int age = blockIdx.y, zone_columns = (columns + ZONE_CELLS - 1) / ZONE_CELLS;
    for_each_item(columns * rows, [&](int source) {
        const Kept own = store[slots[age] * columns * rows + source];
        if (own.z == 0.f) return;
        const float3 at = views[age].camera.project(views[age].moved(own), 0.f, width, height, 0.f);
        if (at.z == 0.f) return;
        const int x = rintf(at.x), y = rintf(at.y), column = x / size, row = y / size;
        const unsigned now = colour_at(rgb, width, height, x, y, size);
        if (max(max(level(now, 0), level(now, 1)), level(now, 2)) < DARKEST) return;
        if (min(min(level(now, 0), level(now, 1)), level(now, 2)) > BRIGHTEST) return;
        const int zone = row / ZONE_CELLS * zone_columns + column / ZONE_CELLS;
        found[atomicAdd(count, 1u)] = {unsigned(age << 16 | source),
                                       unsigned(y * width + x),
                                       at.z,
                                       {own.colour, now},
                                       row * columns + column,
                                       zone};
        atomicAdd(&exposures[age].count, 1u);
        atomicAdd(&exposures[age].before, unsigned(sum_of_levels(own.colour)));
        atomicAdd(&exposures[age].now, unsigned(sum_of_levels(now)));
    });
}

extern "C" __global__ void compare_colours(Earlier* found, const unsigned* count,
                                           Exposure* exposures) {
    for_each_item(*count, [&](int index) {
        const Earlier one = found[index];
        Exposure& sweep = exposures[one.rank >> 16];
        const int gain = min(256ull * sweep.now / max(sweep.before, 1u), 1ull << 16);
        int most = 0;
        for (int channel = 0; channel < 3; ++channel) {
            const int expected = gain * level(one.colours[0], channel);
            most = max(most, abs(256 * level(one.colours[1], channel) - expected) >> 8);
        }
        found[index].difference = most;
        atomicAdd(&sweep.noise, unsigned(min(most, NOISE_CAP)));
    });
}

// `zones` starts at zero.
extern "C" __global__ void judge_earlier(Earlier* found, const unsigned* count,
                                         const Exposure* exposures, const float2* chart,
                                         const float2* bounds, Zone* zones) {
    for_each_item(*count, [&](int index) {
        const Earlier one = found[index];
        const Exposure sweep = exposures[one.rank >> 16];
        const int noise = NOISE_TIMES * sweep.noise / sweep.count;
        const bool has_changed = one.difference > min(max(noise, LEAST_CHANGE), MOST_CHANGE);
        const float near = bounds[one.cell].x, far = bounds[one.cell].y;
        const bool is_contradicted = one.depth > far * (1.f + BEYOND_SHARE) + BEYOND_M ||
                                     one.depth < near * (1.f - BEYOND_SHARE) - BEYOND_M;
        Zone& zone = zones[one.zone];
        atomicAdd(&zone.seen, 1);
        if (has_changed) atomicAdd(&zone.changed, 1);
        if (near > 0.f) atomicAdd(&zone.bounded, 1);
        if (is_contradicted) atomicAdd(&zone.contradicted, 1);
        if (has_changed || is_contradicted || chart[one.cell].y > 0.f) found[index].depth = 0.f;
    });
}

template <class Visit>
__device__ inline void around_zone(int columns, int rows, Visit visit) {
    const int column = pixel_x(), row = pixel_y();
    for (int y = max(row - 1, 0); y <= min(row + 1, rows - 1); ++y)
        for (int x = max(column - 1, 0); x <= min(column + 1, columns - 1); ++x)
            visit(y * columns + x, (2 - abs(x - column)) * (2 - abs(y - row)));
}

// A thread for each zone. `moving` starts at zero.
extern "C" __global__ void mark_moving(const Zone* zones, int columns, int rows, unsigned* moving) {
    if (pixel_x() >= columns || pixel_y() >= rows) return;
    int changed = -400, contradicted = -400;  // one return alone proves nothing
    around_zone(columns, rows, [&](int at, int weight) {
        const Zone zone = zones[at];
        changed += weight * (100 * zone.changed - CHANGED_PERCENT * zone.seen);
        contradicted += weight * (100 * zone.contradicted - CONTRADICTED_PERCENT * zone.bounded);
    });
    if (max(changed, contradicted) > 0)
        around_zone(columns, rows, [&](int at, int) { atomicOr(moving + at, 1u); });
}

// Each free cell takes the return of least rank. Its complement is kept, so `claims` starts at
// zero.
extern "C" __global__ void claim_cells(const Earlier* found, const unsigned* count,
                                       const unsigned* moving, unsigned* claims) {
    for_each_item(*count, [&](int index) {
        const Earlier one = found[index];
        if (one.depth > 0.f && !moving[one.zone]) atomicMax(claims + one.cell, ~one.rank);
    });
}

extern "C" __global__ void admit_earlier(const Earlier* found, const unsigned* count,
                                         const unsigned* claims, float* sparse) {
    for_each_item(*count, [&](int index) {
        const Earlier one = found[index];
        if (claims[one.cell] == ~one.rank) sparse[one.pixel] = one.depth;
    });
}
