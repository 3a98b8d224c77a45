// The rays of one LiDAR on a cube around it: the twin of cpu/scene/rays.py.

// It starts with every bit set, which is a NaN that any length is less than, as bits.
struct RayCube {
    unsigned shortest[6 * FACE_BINS * FACE_BINS];
    float3 origin;  // in the frame that `Geometry::moved` leads to

    // The bin that lies `back` bins before the ray's place on its face.
    __device__ static int bin_of(float3 p, float back) {
        const float x = fabsf(p.x), y = fabsf(p.y), z = fabsf(p.z);
        const int axis = x >= fmaxf(y, z) ? 0 : y >= z ? 1 : 2;
        const float ahead = axis == 0 ? p.x : axis == 1 ? p.y : p.z, middle = FACE_BINS / 2 - back;
        const float scale = (FACE_BINS / 2 - 1) / fmaxf(fabsf(ahead), 1e-6f);
        const int u = (axis ? p.x : p.y) * scale + middle;
        const int v = (axis < 2 ? p.z : p.y) * scale + middle;
        return ((2 * axis + (ahead < 0.f)) * FACE_BINS + v) * FACE_BINS + u;
    }
    __device__ void add(float3 ray) {
        if (const float length = sqrtf(dot(ray, ray)); length < 1e6f)
            atomicMin(shortest + bin_of(ray, 0.f), __float_as_uint(length));
    }
    __device__ bool has_passed(float3 ray, float noise) const {
        const unsigned* bins = shortest + bin_of(ray, 0.5f);
        const unsigned least = min(min(bins[0], bins[1]), min(bins[FACE_BINS], bins[FACE_BINS + 1]));
        const float beyond = sqrtf(dot(ray, ray)) * (1.f + PASSED_SHARE) + PASSED_NOISES * noise;
        return beyond < __uint_as_float(least);
    }
};

// Without sweeps, the cells' returns count as rays from the camera.
extern "C" __global__ void chart_rays(const SweepHeader* sweep, int lidar, const Chart* chart,
                                      const Sample* cells, RayCube* cube) {
    const bool is_first = blockIdx.x + threadIdx.x == 0;
    if (!sweep) {
        if (is_first) cube->origin = chart->camera.moved({});
        for_each_item(chart->columns * chart->rows, [&](int cell) {
            if (cells[cell].depth > 0.f) cube->add(cells[cell].point);
        });
    }
    for (; sweep; sweep = sweep->following())
        if (sweep->lidar == lidar) {
            if (is_first) cube->origin = sweep->origin;
            sweep->for_each_point([&](float3 p, float time) {
                cube->add(sweep->rough.moved(sweep->rough.deskewed(p, time)) - sweep->origin);
            });
        }
}
