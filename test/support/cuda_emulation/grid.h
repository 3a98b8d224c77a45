// Just enough of CUDA to run the kernels on the host. Blocks run one after another, and a block's
// threads are coroutines that take turns from barrier to barrier.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ thread_local

using std::abs, std::atan, std::max, std::min, std::sqrt;

struct dim3 { unsigned x, y; };
struct alignas(8) float2 { float x, y; };
struct float3 { float x, y, z; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(16) float4 { float x, y, z, w; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;

constexpr size_t SHARED_BYTES = 48 * 1024;
alignas(16) thread_local float shared_memory[2 * SHARED_BYTES / 4];

inline float2 make_float2(float x, float y) { return {x, y}; }
inline float3 make_float3(float x, float y, float z) { return {x, y, z}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(unsigned bits) { return __builtin_clz(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline unsigned atomicCAS(unsigned* at, unsigned expected, unsigned x) {
    return std::exchange(*at, *at == expected ? x : *at);
}
inline unsigned atomicAnd(unsigned* at, unsigned x) { return std::exchange(*at, *at & x); }
inline unsigned atomicOr(unsigned* at, unsigned x) { return std::exchange(*at, *at | x); }
inline unsigned atomicAdd(unsigned* at, unsigned x) { return std::exchange(*at, *at + x); }
inline unsigned atomicMin(unsigned* at, unsigned x) { return std::exchange(*at, min(*at, x)); }
inline unsigned atomicMax(unsigned* at, unsigned x) { return std::exchange(*at, max(*at, x)); }

namespace emulation {

struct Thread {
    jmp_buf place;
    bool started, finished;
    char stack[32 * 1024];
};

static Thread threads[1024];
static Thread* running;
static jmp_buf scheduler;
static std::function<void()> body;
static bool diverged;

// Jumps switch stacks here, because swapcontext makes a system call each time.
__attribute__((noinline)) void pause() {
    if (!_setjmp(running->place)) _longjmp(scheduler, 1);
}

inline void thread_main() {
    for (;; pause()) {
        body();
        running->finished = true;
    }
}

__attribute__((noinline)) void resume() {
    if (_setjmp(scheduler)) return;
    if (std::exchange(running->started, true)) _longjmp(running->place, 1);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = running->stack, context.uc_stack.ss_size = sizeof running->stack;
    makecontext(&context, thread_main, 0);
    setcontext(&context);
}

// `backwards` reverses the order of threads and blocks: a result that then changes shows a race.
inline const char* run_block(size_t shared_bytes, bool backwards) {
    const unsigned count = blockDim.x * blockDim.y;
    char* const shared = reinterpret_cast<char*>(shared_memory);
    std::memset(shared, 0xff, shared_bytes + 4096);  // NaN, until written
    diverged = false;
    unsigned finished = 0;
    for (bool first = true; !finished; first = false) {
        for (unsigned turn = 0; turn < count; ++turn) {
            const unsigned rank = backwards ? count - 1 - turn : turn;
            threadIdx = {rank % blockDim.x, rank / blockDim.x};
            if (first && turn && finished == turn) {  // no barrier, so no coroutine is needed
                running = nullptr;
                body();
                ++finished;
                continue;
            }
            running = &threads[rank];
            running->finished = false;
            resume();
            finished += running->finished;
        }
    }
    if (diverged || finished < count) {
        for (Thread& thread : threads) thread.started = false;
        return "some threads of a block missed a barrier";
    }
    const auto written = [](char byte) { return byte != char(0xff); };
    if (std::any_of(shared + shared_bytes, shared + shared_bytes + 4096, written))
        return "a block wrote past its shared memory";
    return nullptr;
}

template <class T>
constexpr char kind_of = std::is_pointer_v<T> ? 'u' : std::is_same_v<T, float> ? 'f' : 'i';

template <class... Parameters, size_t... Index>
void call(void (*kernel)(Parameters...), void** values, std::index_sequence<Index...>) {
    kernel(*static_cast<Parameters*>(values[Index])...);
}

// `shape` is the grid, the block and the shared bytes. Returns an error, or null.
template <class... Parameters>
const char* launch(void (*kernel)(Parameters...), const unsigned* shape, void** values,
                   const char* kinds, bool backwards) {
    if (std::string{kind_of<Parameters>...} != kinds) return "the arguments do not fit the kernel";
    gridDim = {shape[0], shape[1]}, blockDim = {shape[2], shape[3]};
    const unsigned blocks = gridDim.x * gridDim.y;
    if (!blocks || gridDim.y > 65535 || blockDim.x * blockDim.y > 1024 || shape[4] > SHARED_BYTES)
        return "invalid launch configuration";
    body = [&] { call(kernel, values, std::index_sequence_for<Parameters...>{}); };
    for (unsigned turn = 0; turn < blocks; ++turn) {
        const unsigned block = backwards ? blocks - 1 - turn : turn;
        blockIdx = {block % gridDim.x, block / gridDim.x};
        if (const char* error = run_block(shape[4], backwards)) return error;
    }
    return nullptr;
}

}  // namespace emulation

inline void __syncthreads() {
    using namespace emulation;
    if (running)
        emulation::pause();
    else
        diverged = true;
}

#define EXPORT(kernel)                                                                           \
    extern "C" const char* launch_##kernel(const unsigned* shape, void** values,                 \
                                           const char* kinds, bool backwards) {                  \
        return emulation::launch(kernel, shape, values, kinds, backwards);                       \
    }
