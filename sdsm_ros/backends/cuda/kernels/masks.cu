// What a consumer leaves out: the twin of cpu/masks.py.

extern "C" __global__ void clear_body(const unsigned char* body, int pixels, float* sparse) {
    for_each_item(pixels, [&](int pixel) {
        if (body[pixel]) sparse[pixel] = 0.f;
    });
}

__device__ inline void write_depth(float z, int pixel, float* metres, unsigned short* millimetres) {
    if (metres) metres[pixel] = z;
    if (millimetres) {
        const float count = rintf(z * 1000.f);
        millimetres[pixel] = count <= 65535.f ? int(count) : 0;
    }
}

// `confidence`, `body` and either result may be null. Each result is written once, since it may lie
// in the host's memory. `metres` may be `depth`.
extern "C" __global__ void mask_depth(const float* depth, float* confidence,
                                      const unsigned char* body, int pixels, float near, float far,
                                      float least, float* metres, unsigned short* millimetres) {
    for_each_item(pixels, [&](int pixel) {
        float z = depth[pixel];
        const bool wanted = z >= near && z <= far && !(body && body[pixel]);
        const float value = wanted && confidence ? confidence[pixel] : 0.f;
        if (!wanted || value < least) z = not_a_number();
        if (confidence && !wanted) confidence[pixel] = 0.f;
        write_depth(z, pixel, metres, millimetres);
    });
}
