// The sites, which are the pixels at every step of row and column, and their candidates: `look` in
// the oracle. The quadrants are upper left, upper right, lower left and lower right.

// A thread follows one quadrant of one column of sites through `run` rows, away from that
// quadrant. Each row then has only a step more of rows to look at. `picks` has a plane per
// quadrant, of pixels or -1.
extern "C" __global__ void pick_candidates(const unsigned* usable, const ReturnList* found,
                                           int width, int height, int step, int reach, int run,
                                           int* picks) {
    const int columns = (width + step - 1) / step, rows = (height + step - 1) / step;
    const int column = pixel_x(), x = step * column;
    const int quadrant = threadIdx.y, below = quadrant / 2, away = below ? -1 : 1;
    const int top = blockIdx.y * run, count = min(run, rows - top);
    if (column >= columns) return;
    const ReturnBits returns{usable, width, height};
    const int first_row = found->count ? ~found->not_first_row : height, last_row = found->last_row;
    int best = -1, blocks = reach + 1;
    for (int turn = 0; turn < count; ++turn) {
        const int row = below ? top + count - 1 - turn : top + turn, y = step * row;
        blocks = min(blocks + step, reach + 1);
        // Nearer rows come first. They win a tie, with each other and with the last turn's best.
        int most = min(blocks, reach);
        const int empty = below ? first_row - y : y - last_row;
        for (int dy = max(below, empty); dy <= most && (!turn || dy < below + step); ++dy) {
            const int at = y - away * dy;
            if (below ? at > last_row : at < first_row) break;
            const int hit = quadrant % 2 ? returns.first_in(at, x + 1, x + most - dy)
                                         : returns.last_in(at, x - most + dy, x);
            if (hit >= 0) best = at * width + hit, blocks = abs(hit - x) + dy, most = blocks - 1;
        }
        picks[(quadrant * rows + row) * columns + column] = blocks <= reach ? best : -1;
    }
}

__device__ inline float moved(float v, float rise) { return fminf(fmaxf(v + rise, v / 2), 2 * v); }
__device__ inline int facing_x(int quadrant) { return quadrant % 2 ? LEFT : RIGHT; }
__device__ inline int facing_y(int quadrant) { return quadrant / 2 ? UP : DOWN; }

#define EACH_QUADRANT(q) _Pragma("unroll") for (int q = 0; q < 4; ++q)

// An absent one has a prior of 0, and harmless values otherwise.
struct Candidate {
    int pixel = -1, dx = 0, dy = 0;  // from the return to the site
    float v = 1.f, r = 0.f, prior = 0.f, slope_x = 0.f, slope_y = 0.f, rise = 0.f, planar = 1.f,
          slack = 0.f;

    __device__ bool there() const { return pixel >= 0; }
    __device__ int blocks() const { return there() ? abs(dx) + abs(dy) : 1 << 20; }
};

struct Site {
    int x, y;
    Candidate c[4];
    float mean = 0.f, slack = 0.f;

    __device__ __forceinline__ Site(int site, const int* picks, const float* depth,
                                    const ByCone<float>* toward, int width, int step, int columns,
                                    int sites) {
        x = site % columns * step, y = site / columns * step;
        float total = 1e-30f;
        EACH_QUADRANT(q) {
            Candidate& one = c[q];
            if ((one.pixel = picks[q * sites + site]) < 0) continue;
            one.dx = x - one.pixel % width, one.dy = y - one.pixel / width;
            one.v = 1.f / depth[one.pixel], one.r = sqrtf(one.dx * one.dx + one.dy * one.dy);
            total += one.prior = 1.f / ((one.r + 1.f) * (one.r + 1.f));
            one.slope_x = toward[one.pixel].in[facing_x(q)];
            one.slope_y = toward[one.pixel].in[facing_y(q)];
            one.rise = one.dx * one.slope_x + one.dy * one.slope_y;
            one.planar = moved(one.v, one.rise),
            one.slack = (fabsf(one.slope_x) + fabsf(one.slope_y)) / 2;
        }
        EACH_QUADRANT(q)
            c[q].prior /= total, mean += c[q].prior * c[q].planar, slack += c[q].prior * c[q].slack;
        mean = fmaxf(mean, 1e-9f);
    }

    __device__ __forceinline__ int nearest() const {
        return min(min(c[0].blocks(), c[1].blocks()), min(c[2].blocks(), c[3].blocks()));
    }

    // Whether a candidate is within `near`, or two opposite ones are within `across` together.
    __device__ __forceinline__ bool is_within(int near, int across) const {
        return nearest() <= near ||
               min(c[0].blocks() + c[3].blocks(), c[1].blocks() + c[2].blocks()) <= across;
    }

    // From 0, where the candidates agree and need no network, to 1.
    __device__ __forceinline__ float opening(float gate) const {
        float apart = 0.f;
        EACH_QUADRANT(q)
            if (c[q].there()) apart = fmaxf(apart, fabsf(c[q].planar - mean));
        return __saturatef(2.f * apart / (gate * mean + slack) - 2.f);
    }
};
