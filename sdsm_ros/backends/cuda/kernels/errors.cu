// Per block of BLOCK_THREADS, the sums of squared and absolute errors where `truth` is above 0.
extern "C" __global__ void error_sums(const float* dense, const float* truth, int pixels,
                                      double* sums) {
    __shared__ double squares[BLOCK_THREADS], magnitudes[BLOCK_THREADS];
    const int rank = threadIdx.x, step = gridDim.x * BLOCK_THREADS;
    double square = 0, magnitude = 0;
    for (int pixel = blockIdx.x * BLOCK_THREADS + rank; pixel < pixels; pixel += step)
        if (truth[pixel] > 0.f) {
            const double error = fabsf(dense[pixel] - truth[pixel]);
            square += error * error, magnitude += error;
        }
    squares[rank] = square, magnitudes[rank] = magnitude;
    for (int half = BLOCK_THREADS / 2; half; half /= 2) {
        __syncthreads();
        if (rank < half)
            squares[rank] += squares[rank + half], magnitudes[rank] += magnitudes[rank + half];
    }
    if (rank == 0) sums[2 * blockIdx.x] = squares[0], sums[2 * blockIdx.x + 1] = magnitudes[0];
}
