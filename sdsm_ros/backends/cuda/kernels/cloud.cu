// Depth as a coloured cloud, with the first pixel of each voxel: the twin of cpu/voxels.py.

constexpr unsigned NO_PIXEL = ~0u;
constexpr unsigned long long NO_VOXEL = ~0ull;

// `rays` holds the origin, a ray per row, and then three planes of `ray_rows` rows.
struct Surface {
    const float *depth, *rays;
    int width, height, ray_rows;

    __device__ const float* ray(int axis, int x, int y) const {
        return rays + 3 + 3 * height + size_t(axis * ray_rows + (ray_rows > 1 ? y : 0)) * width + x;
    }
    __device__ bool has_point(int x, int y) const {
        return depth[y * width + x] > 0.f && fabsf(*ray(0, x, y)) >= 0.f;
    }
    // Explicit rounding, so that a pixel's voxel is the same wherever the compiler inlines this.
    __device__ float coordinate(int axis, int x, int y) const {
        const float direction = __fadd_rn(*ray(axis, x, y), rays[3 + 3 * y + axis]);
        return __fmaf_rn(depth[y * width + x], direction, rays[axis]);
    }
    __device__ float3 point(int x, int y) const {
        return {coordinate(0, x, y), coordinate(1, x, y), coordinate(2, x, y)};
    }
    __device__ unsigned long long voxel(int x, int y, float per_metre, float growth) const {
        if (!has_point(x, y)) return NO_VOXEL;
        unsigned long long key = 0;
        for (int level = 0; level < 5; ++level)
            if (depth[y * width + x] >= growth * (1 << level)) ++key, per_metre *= 0.5f;
        for (int axis = 2; axis >= 0; --axis)
            key = key << 20 | (int(floorf(coordinate(axis, x, y) * per_metre)) & 0xfffff);
        return key;
    }
};

// `table` is a hash table of pixels, which starts as NO_PIXEL and has more slots than there are
// pixels. A voxel's slot depends on the order of threads, but its least pixel does not. A thread
// goes down VOXEL_ROWS pixels, and passes over those in the voxel of the one above or to the left.
extern "C" __global__ void claim_voxels(const float* depth, const float* rays, int width,
                                        int height, int ray_rows, float per_metre, float growth,
                                        unsigned* table, int slots, unsigned* slot_of) {
    const int x = pixel_x(), top = VOXEL_ROWS * pixel_y();
    const Surface surface{depth, rays, width, height, ray_rows};
    const auto voxel = [&](int u, int v) { return surface.voxel(u, v, per_metre, growth); };
    unsigned long long key = NO_VOXEL;
    for (int y = top; y < min(top + VOXEL_ROWS, height); ++y) {
        const unsigned long long above = key;
        key = x < width ? voxel(x, y) : NO_VOXEL;
        const unsigned long long left = __shfl_up_sync(~0u, key, 1);
        unsigned slot = NO_PIXEL;
        if (key != NO_VOXEL && key != above && (key != left || threadIdx.x == 0)) {
            for (slot = (key * 0x9E3779B97F4A7C15ull >> 32) * slots >> 32;;) {
                const unsigned other = atomicCAS(&table[slot], NO_PIXEL, unsigned(y * width + x));
                if (other == NO_PIXEL || voxel(other % width, other / width) == key) break;
                slot = slot + 1 < slots ? slot + 1 : 0;
            }
            atomicMin(&table[slot], unsigned(y * width + x));
        }
        if (x < width) slot_of[y * width + x] = slot;
    }
}

// A bit for each pixel that gives a point, and their number per row, which starts at zero. With a
// null `table`, every pixel with a depth does.
extern "C" __global__ void pick_points(const float* depth, const float* rays, int width, int height,
                                       int ray_rows, const unsigned* table, const unsigned* slot_of,
                                       unsigned* words, unsigned* row_counts) {
    __shared__ unsigned row_bits[BLOCK_Y];
    const int x = pixel_x(), y = pixel_y(), pixel = y * width + x;
    if (threadIdx.x == 0) row_bits[threadIdx.y] = 0;
    __syncthreads();
    if (x < width && y < height) {
        const bool picked = table ? slot_of[pixel] != NO_PIXEL && table[slot_of[pixel]] == pixel
                                  : Surface{depth, rays, width, height, ray_rows}.has_point(x, y);
        if (picked) atomicOr(&row_bits[threadIdx.y], 1u << threadIdx.x);
    }
    __syncthreads();
    if (threadIdx.x || y >= height) return;
    const unsigned bits = words[y * gridDim.x + blockIdx.x] = row_bits[threadIdx.y];
    if (bits) atomicAdd(&row_counts[y], unsigned(__popc(bits)));
}

// A block per row, and a thread per word. The points come out in row-major order.
extern "C" __global__ void write_points(const float* depth, const float* rays, int width,
                                        int height, int ray_rows, const unsigned char* rgb,
                                        const unsigned* words, const unsigned* row_counts,
                                        uint4* points, unsigned* total) {
    __shared__ unsigned above;
    const int y = blockIdx.x, stride = (width + 31) / 32;
    if (threadIdx.x == 0) above = 0;
    __syncthreads();
    unsigned sum = 0;
    for (int row = threadIdx.x; row < y; row += blockDim.x) sum += row_counts[row];
    atomicAdd(&above, sum);
    __syncthreads();
    if (y == height - 1 && threadIdx.x == 0) *total = above + row_counts[y];
    const Surface surface{depth, rays, width, height, ray_rows};
    unsigned place = above;
    for (int word = threadIdx.x, counted = 0; word < stride; word += blockDim.x) {
        for (; counted < word; ++counted) place += __popc(words[y * stride + counted]);
        uint4* point = points + place;
        for (unsigned bits = words[y * stride + word]; bits; bits &= bits - 1) {
            const int x = 32 * word + __ffs(bits) - 1;
            const unsigned char* colour = rgb + 3 * (y * width + x);
            const auto along = [&](int axis) {
                return __float_as_uint(surface.coordinate(axis, x, y));
            };
            *point++ = make_uint4(along(0), along(1), along(2),
                                  colour[0] << 16 | colour[1] << 8 | colour[2]);
        }
    }
}
