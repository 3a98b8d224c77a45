// A keyframe's planes, and how far a sweep lies from them: the twin of cpu/scene/planes.py.

__device__ inline float3 cross(float3 a, float3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// The mean of the points at four pixels of each cell.
extern "C" __global__ void place_cells(const Chart* chart, const float* dense, const float* rays,
                                       int ray_rows, float3* points) {
    const int column = pixel_x(), row = pixel_y(), columns = chart->columns;
    const int size = chart->cell_size, width = chart->width, height = chart->height;
    if (column >= columns || row >= chart->rows) return;
    const Surface surface{dense, rays, width, height, ray_rows};
    float mean[3] = {};
    for (int tap = 0; tap < 4; ++tap) {
        const int y = min(size * row + size * (1 + (tap & 2)) / 4, height - 1);
        const int x = min(size * column + size * (1 + 2 * (tap & 1)) / 4, width - 1);
        for (int axis = 0; axis < 3; ++axis) mean[axis] += 0.25f * surface.coordinate(axis, x, y);
    }
    points[row * columns + column] = make_float3(mean[0], mean[1], mean[2]);
}

// A unit normal and its product with the plane's points, which is NaN where there is none.
extern "C" __global__ void span_planes(const Chart* chart, const float3* points, float4* planes) {
    const int columns = chart->columns, rows = chart->rows;
    const int column = pixel_x(), row = pixel_y(), cell = row * columns + column;
    if (column >= columns || row >= rows) return;
    planes[cell] = make_float4(0.f, 0.f, 0.f, not_a_number());
    if (min(column, row) < PLANE_CELLS || min(columns - column, rows - row) <= PLANE_CELLS) return;
    const float3 centre = points[cell], left = points[cell - PLANE_CELLS];
    const float3 above = points[cell - PLANE_CELLS * columns];
    const float3 n =
        cross(points[cell + PLANE_CELLS] - left, points[cell + PLANE_CELLS * columns] - above);
    const float length = sqrtf(dot(n, n));
    const float slack = (FLAT_NOISES * chart->noise + FLAT_SHARE * centre.z) * length;
    if (fabsf(dot(n, left - centre)) < slack && fabsf(dot(n, above - centre)) < slack)
        planes[cell] = {n.x / length, n.y / length, n.z / length, dot(n, centre) / length};
}

// Each warp leaves sums of its own, so that their order is fixed.
extern "C" __global__ void sum_distances(const Chart* chart, const Sample* cells, int stride,
                                         const float4* planes, float breadth, float* warp_sums) {
    float sums[FIT_SUMS] = {};
    for_each_item((chart->columns * chart->rows + stride - 1) / stride, [&](int sample) {
        if (cells[sample * stride].depth == 0.f) return;
        const float3 p = chart->moved(cells[sample * stride].point);
        const float3 at = chart->camera.project(p, 0.f, chart->width, chart->height, 0.f);
        if (at.z == 0.f) return;
        const float4 plane = planes[chart->cell_at(rintf(at.x), rintf(at.y))];
        const float3 n = make_float3(plane.x, plane.y, plane.z), turn = cross(p, n);
        const float distance = dot(n, p) - plane.w;
        const float scale = breadth * (FIT_NOISES * chart->noise + FIT_SHARE * p.z);
        if (!(fabsf(distance) >= 0.f)) return;
        const float root = 1.f / (scale + distance * distance / scale), weight = root * root;
        const float terms[7] = {n.x, n.y, n.z, turn.x, turn.y, turn.z, distance};
#pragma unroll
        for (int term = 0; term < 42; ++term)
            sums[term] += weight * terms[term / 7] * terms[term % 7];
        sums[42] += 1.f, sums[43] += fabsf(distance) < 2.f * scale;
    });
    float* own = warp_sums + (blockIdx.x * blockDim.x + threadIdx.x) / 32 * FIT_SUMS;
#pragma unroll
    for (int term = 0; term < FIT_SUMS; ++term) {
        for (int away = 1; away < 32; away *= 2)
            sums[term] += __shfl_xor_sync(~0u, sums[term], away);
        if (threadIdx.x % 32 == 0) own[term] = sums[term];
    }
}
