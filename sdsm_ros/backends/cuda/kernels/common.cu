// Shared by every kernel. The files are compiled as one unit, this one first.
// Most kernels run in blocks of TILE_X × BLOCK_Y threads; constants in capitals that no file
// defines come from source.py.

extern __shared__ float shared_memory[];

constexpr int BLOCK_THREADS = TILE_X * BLOCK_Y;

struct Lab {
    float l, a, b;
};

__device__ inline Lab operator+(Lab p, Lab q) { return {p.l + q.l, p.a + q.a, p.b + q.b}; }
__device__ inline Lab operator*(float w, Lab p) { return {w * p.l, w * p.a, w * p.b}; }
__device__ inline Lab as_lab(float4 p) { return {p.x, p.y, p.z}; }

__device__ inline float colour_distance(Lab p, Lab q) {
    const float l = p.l - q.l, a = p.a - q.a, b = p.b - q.b;
    return l * l + a * a + b * b;
}

__device__ inline int clamp_index(int index, int size) { return min(max(index, 0), size - 1); }
__device__ inline int nearest_site(int at, int step, int sites) {
    return min((at + step / 2) / step, sites - 1);
}
__device__ inline int thread_rank() { return threadIdx.y * blockDim.x + threadIdx.x; }
__device__ inline int pixel_x() { return blockIdx.x * TILE_X + threadIdx.x; }
__device__ inline int pixel_y() { return blockIdx.y * BLOCK_Y + threadIdx.y; }
__device__ inline float not_a_number() { return __uint_as_float(0x7fc00000); }
__device__ inline float lesser(float a, float b) {  // the one nearer to 0, or 0 if signs differ
    return fmaxf(fminf(a, b), fminf(fmaxf(a, b), 0.f));
}
__device__ inline float mix(float from, float to, float share) {
    return from + share * (to - from);
}

// Shares the items of a list among the threads of a one-dimensional grid of any size.
template <class Visit>
__device__ inline void for_each_item(int count, Visit visit) {
    const int step = gridDim.x * blockDim.x;
    for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += step)
        visit(index);
}

// Shares the cells of a rectangle among the block's threads.
template <class Visit>
__device__ inline void for_each_cell(int columns, int rows, Visit visit) {
    for (int cell = thread_rank(); cell < columns * rows; cell += blockDim.x * blockDim.y)
        visit(cell % columns, cell / columns);
}

// One bit per pixel, 32 to a word, set where there is a return.
struct ReturnBits {
    const unsigned* words;
    int width, height;

    __device__ unsigned word(int row, int index) const {
        return words[row * ((width + 31) / 32) + index];
    }
    __device__ bool has(int x, int y) const { return word(y, x / 32) >> x % 32 & 1; }

    // The first and the last column with a return between two, or -1. All may lie outside the
    // image.
    __device__ int first_in(int row, int left, int right) const {
        if (row < 0 || row >= height) return -1;
        for (left = max(left, 0), right = min(right, width - 1); left <= right;
             left = (left | 31) + 1)
            if (const unsigned bits = word(row, left >> 5) >> (left & 31))
                return left + __ffs(bits) - 1 <= right ? left + __ffs(bits) - 1 : -1;
        return -1;
    }
    __device__ int last_in(int row, int left, int right) const {
        if (row < 0 || row >= height) return -1;
        for (left = max(left, 0), right = min(right, width - 1); left <= right;
             right = (right & ~31) - 1)
            if (const unsigned bits = word(row, right >> 5) << (31 - (right & 31)))
                return right - __clz(bits) >= left ? right - __clz(bits) : -1;
        return -1;
    }

    // The nearest column with a return within `half` of x, or -1. The left one wins a tie.
    __device__ int nearest_in(int row, int x, int half) const {
        const int index = x >> 5, stride = (width + 31) >> 5;
        const unsigned* at = words + row * stride + index;
        const unsigned before = index ? at[-1] : 0, after = index + 1 < stride ? at[1] : 0;
        const unsigned left = __funnelshift_l(before, *at, 31 - x);
        const unsigned right = __funnelshift_r(*at, after, x);
        int to_left = __clz(left), to_right = __clz(__brev(right));
        if (!(left | right) && half >= 32) {
            const int one = last_in(row, x - half, x - 32), other = first_in(row, x + 32, x + half);
            to_left = one < 0 ? half + 1 : x - one, to_right = other < 0 ? half + 1 : other - x;
        }
        return min(to_left, to_right) > half ? -1
               : to_left <= to_right         ? x - to_left
                                             : x + to_right;
    }

    // Visits the returns around (x, y) in row-major order, so that sums are deterministic, until
    // `visit` returns true. Says whether it did.
    template <class Visit>
    __device__ bool find(int x, int y, int reach_x, int reach_y, Visit visit) const {
        const int left = max(x - reach_x, 0), right = min(x + reach_x, width - 1);
        const int bottom = min(y + reach_y, height - 1);
        for (int row = max(y - reach_y, 0); row <= bottom; ++row)
            for (int index = left / 32; index <= right / 32; ++index) {
                unsigned bits = word(row, index);
                if (index == left / 32) bits &= ~0u << (left % 32);
                if (index == right / 32) bits &= ~0u >> (31 - right % 32);
                for (; bits; bits &= bits - 1) {
                    const int column = index * 32 + __ffs(bits) - 1;
                    if (visit(row * width + column, column - x, row - y)) return true;
                }
            }
        return false;
    }

    template <class Visit>
    __device__ void for_each(int x, int y, int reach_x, int reach_y, Visit visit) const {
        find(x, y, reach_x, reach_y, [&](int pixel, int dx, int dy) {
            visit(pixel, dx, dy);
            return false;
        });
    }
};

// What `index_returns` finds. Positive floats order as their bits do, and all starts at zero, so
// the least of each kind is kept as its complement. The returns' pixels follow, in any order.
struct ReturnList {
    unsigned farthest, not_nearest, last_row, not_first_row, count;

    __device__ float high() const { return __uint_as_float(farthest); }
    __device__ float low() const { return __uint_as_float(~not_nearest); }

    // A thread for each return. With one for each pixel, most of every warp would idle.
    template <class Visit>
    __device__ void for_each(int width, Visit visit) const {
        const unsigned* pixels = reinterpret_cast<const unsigned*>(this + 1);
        for_each_item(count, [&](int index) {
            const unsigned pixel = pixels[index], y = pixel / width;
            visit(int(pixel - y * width), int(y));
        });
    }
};

// `steps` holds the sum and the count of the steps to the nearer neighbour, across and then down.
__device__ inline int mean_step(const unsigned* steps) {
    return steps[1] ? (steps[0] + steps[1] - 1) / steps[1] : 0;
}
__device__ inline int spacing_of(const unsigned* steps) {
    return max(mean_step(steps), mean_step(steps + 2));
}
