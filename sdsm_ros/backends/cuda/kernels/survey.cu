// What the quadrant seed knows of each return: `survey` and `describe` in the oracle. A return is
// known by its pixel, and its planes are written there only.

template <class Value>
struct alignas(16) ByCone {
    Value in[4];
};

// How far a neighbour lies along its cone's axis. None is farther than any.
__device__ inline int step_to(int other, int cone, int x, int y, int width) {
    return other < 0 ? 1 << 20 : abs(cone < UP ? other % width - x : other / width - y);
}

// The nearest return of each cone, or -1. `steps` starts at zero, and so does `usable`, which gets
// each return's bit.
extern "C" __global__ void find_neighbours(const ReturnList* list, const unsigned* words, int width,
                                           int height, int reach, ByCone<int>* neighbours,
                                           unsigned* usable, unsigned* steps) {
    const ReturnBits returns{words, width, height};
    const int first_row = ~list->not_first_row, last_row = list->last_row;
    list->for_each(width, [&](int x, int y) {
        atomicOr(&usable[y * ((width + 31) / 32) + x / 32], 1u << x % 32);
        ByCone<int> found;
        int step[4];
#pragma unroll
        for (int cone = 0; cone < 4; ++cone) {
            int least = reach * reach + 1, best = -1, bound = reach;
            const auto offer = [&](int column, int row) {
                const int square = (column - x) * (column - x) + (row - y) * (row - y);
                if (column < 0 || square > least ||
                    (square == least && row * width + column > best))
                    return;
                least = square, best = row * width + column,
                bound = min(int(sqrtf(square)) + 1, reach);
            };
            if (cone < UP) {
                const int room = cone == LEFT ? x : width - 1 - x;
                for (int dy = 0; dy < room && dy * dy + (dy + 1) * (dy + 1) <= least; ++dy)
                    for (int row = y - dy; row <= y + dy; row += max(2 * dy, 1))
                        offer(cone == LEFT ? returns.last_in(row, x - bound, x - dy - 1)
                                           : returns.first_in(row, x + dy + 1, x + bound),
                              row);
            } else {
                const int rows = cone == UP ? y - first_row : last_row - y;
                for (int dy = 1; dy <= rows && dy * dy <= least; ++dy) {
                    const int row = cone == UP ? y - dy : y + dy;
                    const int half = min(dy - 1, int(sqrtf(least - dy * dy)) + 1);
                    offer(returns.nearest_in(row, x, half), row);
                }
            }
            found.in[cone] = best, step[cone] = step_to(best, cone, x, y, width);
        }
        neighbours[y * width + x] = found;
#pragma unroll
        for (int cone = LEFT; cone <= UP; cone += 2)
            if (const int nearer = min(step[cone], step[cone + 1]); nearer <= reach)
                atomicAdd(&steps[cone], unsigned(nearer)), atomicAdd(&steps[cone + 1], 1u);
    });
}

// Clears the bit in `usable` of each return that stands out and that no other supports.
extern "C" __global__ void drop_isolated(const ReturnList* list, const float* depth,
                                         const unsigned* words, const ByCone<int>* neighbours,
                                         const unsigned* steps, int width, int height, int reach,
                                         unsigned* usable) {
    const ReturnBits returns{words, width, height};
    list->for_each(width, [&](int x, int y) {
        const int pixel = y * width + x, spacing = spacing_of(steps);
        const float z = depth[pixel];
        const ByCone<int> others = neighbours[pixel];
        int present = 0, farther = 0, shortest = 1 << 20, longest = 0;
#pragma unroll
        for (int cone = 0; cone < 4; ++cone) {
            const int other = others.in[cone], step = step_to(other, cone, x, y, width);
            present += other >= 0, farther += other >= 0 && depth[other] > SUSPECT_RATIO * z;
            shortest = min(shortest, step);
            longest = max(longest, other >= 0 ? min(step, 2 * spacing) : spacing);
        }
        if (!spacing || !(shortest > 2 * spacing || farther >= min(present, 3))) return;
        const auto supports = [&](int other, int, int) {
            return other != pixel && fabsf(depth[other] - z) <= SUPPORT_SHARE * z + SUPPORT_M;
        };
        const int near = min(2 * longest + 2, reach), far = min(4 * near, reach);
        if (returns.find(x, y, POLE_HALF_WIDTH, far, supports) ||
            returns.find(x, y, far, POLE_HALF_WIDTH, supports) ||
            returns.find(x, y, near, near, supports))
            return;
        atomicAnd(&usable[y * ((width + 31) / 32) + x / 32], ~(1u << x % 32));
    });
}

// The rise of inverse depth per pixel towards each neighbour. Isolated returns stop being anyone's
// neighbour here, and lose their trust.
extern "C" __global__ void measure_slopes(const ReturnList* list, const float* depth,
                                          const unsigned* usable_words, int width, int height,
                                          ByCone<int>* neighbours, ByCone<float>* slopes,
                                          float* trust) {
    const ReturnBits usable{usable_words, width, height};
    list->for_each(width, [&](int x, int y) {
        const int pixel = y * width + x;
        if (!usable.has(x, y)) {
            trust[pixel] = TRUST_FLOOR;
            return;
        }
        ByCone<int> others = neighbours[pixel];
        ByCone<float> slope{};
        float across[4] = {};
#pragma unroll
        for (int cone = 0; cone < 4; ++cone) {
            int& other = others.in[cone];
            if (other >= 0 && !usable.has(other % width, other / width)) other = -1;
            if (other < 0) continue;
            const float dx = other % width - x, dy = other / width - y, along = cone < UP ? dx : dy;
            slope.in[cone] = (depth[pixel] - depth[other]) / (depth[pixel] * depth[other] * along);
            across[cone] = (cone < UP ? dy : dx) / along;
        }
        const float level = lesser(slope.in[LEFT], slope.in[RIGHT]);
        const float upright = lesser(slope.in[UP], slope.in[DOWN]);
#pragma unroll
        for (int cone = 0; cone < 4; ++cone)
            slope.in[cone] -= across[cone] * (cone < UP ? upright : level);
        neighbours[pixel] = others, slopes[pixel] = slope;
    });
}

struct Survey {
    const float* depth;
    const ByCone<int>* neighbours;
    const ByCone<float>* slopes;

    // The slope that holds both to the neighbour in this cone and beyond it.
    __device__ float onward(int pixel, int cone) const {
        const int other = neighbours[pixel].in[cone];
        return other < 0 ? 0.f : lesser(slopes[pixel].in[cone], slopes[other].in[cone]);
    }
    __device__ float extended(int pixel, int cone) const { return onward(pixel, cone ^ 1); }
    __device__ float toward(int pixel, int cone) const {
        if (neighbours[pixel].in[cone] < 0) return extended(pixel, cone);
        const float beyond = onward(pixel, cone);
        const float through = lesser(slopes[pixel].in[cone], slopes[pixel].in[cone ^ 1]);
        return fabsf(beyond) > fabsf(through) ? beyond : through;
    }
};

extern "C" __global__ void choose_slopes(const ReturnList* list, const unsigned* usable,
                                         const ByCone<int>* neighbours, const ByCone<float>* slopes,
                                         int width, int height, ByCone<float>* toward) {
    const Survey survey{nullptr, neighbours, slopes};
    list->for_each(width, [&](int x, int y) {
        if (!ReturnBits{usable, width, height}.has(x, y)) return;
        const auto in = [&](int cone) { return survey.toward(y * width + x, cone); };
        toward[y * width + x] = {{in(LEFT), in(RIGHT), in(UP), in(DOWN)}};
    });
}
