// The held returns from one frame to the next, and as clouds: the twin of cpu/scene/keeping.py.

// The best return of each voxel. `table` starts at zero, and an edge of 0 thins nothing.
struct Thinning {
    float edge, growth;
    unsigned long long* table;

    __device__ unsigned long long claim(const Held& one) const {
        const float range = sqrtf(dot(one.point, one.point));
        unsigned level = 0;
        while (level < 5 && range >= growth * (1 << level)) ++level;
        const unsigned kind = (one.state >= SHOWN) << 30 | (one.state == PASSING) << 29;
        const unsigned long long merit = kind | (one.rank() ^ 0xFFFF);  // a voxel keeps its top
        return merit << 31 | hashed(one.point * (1.f / (edge * (1 << level))), level);
    }
    __device__ bool is_spare(const Held& one) const {
        if (edge == 0.f) return false;
        const unsigned long long own = claim(one), best = table[own % VOXEL_SLOTS];
        return best != own && !((best ^ own) & 0x7FFFFFFF);
    }
};

extern "C" __global__ void claim_held_voxels(Pool* pool, float edge, float growth,
                                             unsigned long long* table, int least_state) {
    pool->for_each([&](Held& one) {
        if (one.state < least_state || one.state > RESTING || edge == 0.f) return;
        const unsigned long long own = Thinning{edge, growth, table}.claim(one);
        atomicMax(table + own % VOXEL_SLOTS, own);
    });
}

// `next` starts empty.
extern "C" __global__ void hold_cells(const Chart* chart, const Sample* cells, const float* dense,
                                      const float3* origin, float smoothing, Pool* next) {
    for_each_item(chart->columns * chart->rows, [&](int cell) {
        const Sample& own = cells[cell];
        if (own.depth == 0.f) return;
        const int width = chart->width, size = chart->cell_size;
        float off = 0.f;
        bool is_flat = true;
        for (int tap = 0; tap < 4; ++tap) {
            const int y = clamp_index(own.pixel / width + size * ((tap & 2) - 1), chart->height);
            const int x = clamp_index(own.pixel % width + size * (2 * (tap & 1) - 1), width);
            off += (dense[y * width + x] - own.depth) / 4;
            is_flat &= fabsf(dense[y * width + x] - own.depth) < chart->margin(own.depth);
        }
        if (!(is_flat && fabsf(off) < APART_NOISES * chart->noise)) off = 0.f;
        const float3 point = own.point - (*origin - own.point) * (smoothing * off / own.depth);
        const int state = chart->is_supported(cells, cell, own.depth) ? SHOWN : UNCONFIRMED;
        next->held[atomicAdd(&next->claimed, 1u)] = {
            point, own.depth, own.colour, own.colour, -1, cell, 0, state, cell};
    });
}

extern "C" __global__ void keep_held(Pool* pool, float edge, float growth,
                                     unsigned long long* table, Pool* next) {
    pool->for_each([&](Held& one) {
        if (one.state == DROPPED) return;
        if (one.state == RESTING && Thinning{edge, growth, table}.is_spare(one)) return;
        if (const unsigned place = atomicAdd(&next->claimed, 1u); place < MOST_HELD)
            next->held[place] = one;
    });
}

extern "C" __global__ void hold_passing(const Chart* chart, const Sample* cells,
                                        const ReturnList* found, const float* depth,
                                        const float* rays, int ray_rows, const unsigned char* rgb,
                                        Pool* next) {
    const Surface surface{depth, rays, chart->width, chart->height, ray_rows};
    found->for_each(chart->width, [&](int x, int y) {
        const int pixel = y * chart->width + x, cell = chart->cell_at(x, y);
        const float z = depth[pixel], own = cells[cell].depth;
        if (own == 0.f || fabsf(z - own) <= APART_NOISES * chart->noise + PASSING_SHARE * z) return;
        const float3 colour = make_float3(rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]);
        if (const unsigned place = atomicAdd(&next->claimed, 1u); place < MOST_HELD)
            next->held[place] = {surface.point(x, y), z, colour, colour, -1, cell, 0, PASSING, pixel};
    });
}

// `count` starts at zero.
struct HeldCloud {
    unsigned count;
    uint4 points[MOST_HELD];

    __device__ void add(float3 p, float3 colour) {
        const auto level = [](float value) { return unsigned(min(int(value), 255)); };
        points[atomicAdd(&count, 1u)] =
            make_uint4(__float_as_uint(p.x), __float_as_uint(p.y), __float_as_uint(p.z),
                       level(colour.x) << 16 | level(colour.y) << 8 | level(colour.z));
    }
};

extern "C" __global__ void list_marks(Pool* pool, float edge, float growth,
                                      unsigned long long* table, float near, float far,
                                      int with_lone, HeldCloud* cloud) {
    pool->for_each([&](Held& one) {
        if (one.state > RESTING || (one.state <= UNCONFIRMED && (one.age || !with_lone))) return;
        const float reach = one.cell >= 0 ? one.depth : sqrtf(dot(one.point, one.point));
        if (reach >= near && reach <= far && !Thinning{edge, growth, table}.is_spare(one))
            cloud->add(one.point, one.colour);
    });
}

__device__ inline bool is_still_there(const Chart& chart, const unsigned char* rgb, const Held& one) {
    const int apart = (chart.cell_size + 2) / 3, width = chart.width;
    for (int ring = apart; ring <= CLEARING_RINGS * apart; ring += apart)
        for (int tap = 0; tap < 9; ++tap) {
            const int y = clamp_index(one.pixel / width + ring * (tap / 3 - 1), chart.height);
            const int x = clamp_index(one.pixel % width + ring * (tap % 3 - 1), width);
            const unsigned char* at = rgb + 3 * (y * width + x);
            if (difference(make_float3(at[0], at[1], at[2]), one.colour) <= chart.colour_limit)
                return true;
        }
    return false;
}

extern "C" __global__ void list_clears(const Chart* chart, Pool* pool, const unsigned char* rgb,
                                       const float* dense, HeldCloud* cloud) {
    pool->for_each([&](Held& one) {
        if (one.state <= RESTING || one.pixel < 0 || chart->is_blind) return;
        const float z = dense[one.pixel], range = sqrtf(dot(one.point, one.point));
        if (z > 0.f ? z > one.depth + chart->margin(one.depth) : greatest(one.seen) > BLACKISH)
            if (!is_still_there(*chart, rgb, one))
                cloud->add(one.point * (1.f + CLEARED_BEYOND_M / range), one.colour);
    });
}
