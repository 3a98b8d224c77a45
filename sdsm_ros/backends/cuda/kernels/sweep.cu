// A cloud's bytes to sparse depth: the twin of cpu/points.py. What changes from sweep to sweep lies
// in memory, ahead of the bytes, so that one graph serves all. sweeps.py packs it.

struct Field {
    int offset, size, kind, swapped;  // `kind` is NumPy's: 'i', 'u' or 'f'. Size 0 is absent

    template <class Real>
    __device__ Real read(const unsigned char* point) const {
        const unsigned char* at = point + offset;
        if (kind == 'f' && size == 4 && !swapped && !(reinterpret_cast<size_t>(at) & 3))
            return *reinterpret_cast<const float*>(at);
        unsigned long long bits = 0;
        for (int byte = 0; byte < size; ++byte)
            bits = bits << 8 | at[swapped ? byte : size - 1 - byte];
        if (kind == 'f')
            return size == 4 ? Real(__uint_as_float(bits)) : Real(__longlong_as_double(bits));
        const int unused = 64 - 8 * size;
        return kind == 'u' ? Real(bits) : Real(static_cast<long long>(bits << unused) >> unused);
    }
};

template <class Real>
struct Geometry {
    Real linear[3], angular[3], matrix[12], lens[15];

    // Where the point is at time 0, for a sensor with constant velocity, to second order.
    __device__ float3 deskewed(float3 p, Real time) const {
        const Real wx = angular[0], wy = angular[1], wz = angular[2], half = Real(0.5) * time;
        const Real vx = wy * p.z - wz * p.y + linear[0], vy = wz * p.x - wx * p.z + linear[1];
        const Real vz = wx * p.y - wy * p.x + linear[2];
        return make_float3(p.x + time * (vx + half * (wy * vz - wz * vy)),
                           p.y + time * (vy + half * (wz * vx - wx * vz)),
                           p.z + time * (vz + half * (wx * vy - wy * vx)));
    }

    __device__ Real moved(int axis, float3 p) const {
        const Real* row = matrix + 4 * axis;
        return row[0] * p.x + row[1] * p.y + row[2] * p.z + row[3];
    }
    __device__ float3 moved(float3 p) const {
        return make_float3(moved(0, p), moved(1, p), moved(2, p));
    }

    __device__ float2 distorted(Real x, Real y) const {
        const Real r2 = x * x + y * y, *d = lens + 7;
        if (int(lens[6]) == EQUIDISTANT) {
            const Real radius = max(sqrt(r2), Real(1e-12)), angle = atan(radius),
                       a2 = angle * angle;
            const Real gain =
                angle * (1 + a2 * (d[0] + a2 * (d[1] + a2 * (d[2] + a2 * d[3])))) / radius;
            return make_float2(x * gain, y * gain);
        }
        const Real gain = (1 + r2 * (d[0] + r2 * (d[1] + r2 * d[4]))) /
                          (1 + r2 * (d[5] + r2 * (d[6] + r2 * d[7])));
        return make_float2(x * gain + 2 * d[2] * x * y + d[3] * (r2 + 2 * x * x),
                           y * gain + 2 * d[3] * x * y + d[2] * (r2 + 2 * y * y));
    }

    // Column, row and depth. The depth is 0 unless the point lands within `margin` of the image,
    // and the column is NaN if the lens does not see it.
    __device__ float3 project(float3 p, float time, int width, int height, float margin) const {
        if (time != 0.f) p = deskewed(p, time);
        const Real z = moved(2, p), slack = 1 + margin / 64;
        if (!(z * slack >= MIN_DEPTH && z <= MAX_DEPTH * slack)) return {not_a_number()};
        const Real inverse = 1 / z, x = moved(0, p) * inverse, y = moved(1, p) * inverse;
        if (!(x * x + y * y <= lens[5] * lens[5] * slack)) return {not_a_number()};
        float2 seen = make_float2(x, y);
        if (int(lens[6]) != PINHOLE) seen = distorted(seen.x, seen.y);
        const float column = lens[0] * seen.x + lens[4] * seen.y + lens[2];
        const float row = lens[1] * seen.y + lens[3];
        const bool inside = column >= -0.5f - margin && column < width - 0.5f + margin &&
                            row >= -0.5f - margin && row < height - 0.5f + margin;
        return make_float3(column, row, inside ? float(z) : 0.f);
    }
};

struct alignas(16) SweepHeader {
    double time_unit, time_origin;
    Geometry<double> exact;
    Geometry<float> rough;
    float3 origin;  // of its LiDAR, in the frame that `moved` leads to
    int count, columns, point_step, row_step;
    Field x, y, z, time;
    int lidar, next;  // bytes from here to the next sweep's header, or 0

    __device__ const SweepHeader* following() const {
        const char* after = reinterpret_cast<const char*>(this) + next;
        return next ? reinterpret_cast<const SweepHeader*>(after) : nullptr;
    }

    // Shares the real points, with their times, among the grid's threads.
    template <class Visit>
    __device__ void for_each_point(Visit visit) const {
        const unsigned char* bytes = reinterpret_cast<const unsigned char*>(this + 1);
        for_each_item(count, [&](int index) {
            const unsigned char* point =
                bytes + size_t(index / columns) * row_step + size_t(index % columns) * point_step;
            const float3 p = {x.read<float>(point), y.read<float>(point), z.read<float>(point)};
            const float size = fabsf(p.x) + fabsf(p.y) + fabsf(p.z);
            if (!(size > 0.f && size <= 3.402823466e38f)) return;
            const float at = time.size ? time.read<double>(point) * time_unit - time_origin : 0.f;
            visit(p, fabsf(at) <= LONGEST_SWEEP_S ? at : 0.f);
        });
    }
};
static_assert(sizeof(SweepHeader) == 512, "as HEADER in sweeps.py");

// `nearest` starts with every bit set, which is a NaN. Positive floats order as their bits do, so
// the least wins in any order.
// `tally` starts at zero, and gets the real points and those that land.
extern "C" __global__ void project_sweep(const SweepHeader* sweep, int width, int height,
                                         unsigned* nearest, unsigned* tally) {
    __shared__ unsigned block_tally[2];
    if (threadIdx.x < 2) block_tally[threadIdx.x] = 0;
    __syncthreads();
    unsigned real = 0, landed = 0;
    for (; sweep; sweep = sweep->following())
        sweep->for_each_point([&](float3 p, float time) {
            ++real;
            // Doubles put a point on the pixel where the CPU does. They are slow on a Jetson, so
            // floats first rule out the many points that are far from the image.
            if (sweep->rough.project(p, time, width, height, 8.f).z == 0.f) return;
            const float3 at = sweep->exact.project(p, time, width, height, 0.f);
            if (at.z == 0.f) return;
            ++landed;
            atomicMin(&nearest[int(rintf(at.y)) * width + int(rintf(at.x))], __float_as_uint(at.z));
        });
    if (real) atomicAdd(&block_tally[0], real);
    if (landed) atomicAdd(&block_tally[1], landed);
    __syncthreads();
    if (threadIdx.x < 2) atomicAdd(&tally[threadIdx.x], block_tally[threadIdx.x]);
}
