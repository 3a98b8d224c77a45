// A sweep's depth, kept for the images that follow it: the twin of cpu/key_depth.py.

// `sources` may be null.
extern "C" __global__ void keep_firm(const float* depth, const float* confidence,
                                     const short2* sources, int width, int height, int reach,
                                     int span, float steepest, float grows, float bend,
                                     float least, float* kept) {
    if (pixel_x() >= width || pixel_y() >= height) return;
    const int pixel = pixel_y() * width + pixel_x();
    const int x = sources ? sources[pixel].x : pixel_x();
    const int y = sources ? sources[pixel].y : pixel_y();
    const auto at = [&](int right, int down) {
        return depth[clamp_index(y + down, height) * width + clamp_index(x + right, width)];
    };
    const float z = at(0, 0), c = x < 0 ? 0.f : confidence[y * width + x];
    const auto is_flat = [&](float before, float after) {
        return fabsf(z * (before + after) - 2.f * before * after) < bend * before * after;
    };
    const float scale = fmaxf(1.f, z / grows), across = fmaxf(at(-reach, 0), at(reach, 0));
    const float behind = fmaxf(fmaxf(z, across), fmaxf(at(0, -reach), at(0, reach)));
    const bool is_firm = (behind - z) * (1.f - c) <= steepest * scale * scale * z * c ||
                         (is_flat(at(-span, 0), at(span, 0)) && is_flat(at(0, -span), at(0, span)));
    kept[pixel] = is_firm && c > 0.f && c >= least ? z : not_a_number();
}

// One of the results is null.
extern "C" __global__ void move_blocks(const float* kept, int width, int height,
                                       const float* blocks, int columns, int rows, int block,
                                       float forward, float near, float far, float* metres,
                                       unsigned short* millimetres) {
    const int x = pixel_x(), y = pixel_y();
    if (x >= width || y >= height) return;
    const int row = min(y / block, rows - 1), column = min(x / block, columns - 1);
    const float* move = blocks + 3 * (row * columns + column);
    const unsigned from_x = x + int(move[0]), from_y = y + int(move[1]);
    const bool is_inside = from_x < unsigned(width) && from_y < unsigned(height);
    const float old = is_inside ? kept[from_y * width + from_x] : not_a_number();
    const float z = (old - forward) * move[2];
    write_depth(z >= near && z <= far ? z : not_a_number(), y * width + x, metres, millimetres);
}
