// Things that the camera sees and that return no beam: the twin of cpu/silence.py.

// A thread for each site. Several may blank one site, and none reads what another writes.
extern "C" __global__ void blank_silent(const int* picks, const unsigned* steps, int width, int step,
                                        int columns, int rows, const unsigned char* colours,
                                        float2* sites) {
    const int x = pixel_x(), y = pixel_y(), site = y * columns + x;
    if (x >= columns || y >= rows || sites[site].x == 0.f) return;
    const auto beside = [&](bool is_level, int away) {
        return is_level ? y * columns + clamp_index(x + away, columns)
                        : clamp_index(y + away, rows) * columns + x;
    };
    const auto gap_at = [&](int at, bool is_level) {
        int apart[4];
        EACH_QUADRANT(q) {
            const int pixel = picks[q * columns * rows + at];
            apart[q] = pixel < 0  ? 0
                       : is_level ? abs(pixel % width - at % columns * step)
                                  : abs(pixel / width - at / columns * step);
        }
        return is_level ? min(apart[0], apart[2]) + min(apart[1], apart[3])
                        : min(apart[0], apart[1]) + min(apart[2], apart[3]);
    };
    const auto contrast = [&](int other) {
        int most = 0;
        for (int channel = 0; channel < 3; ++channel)
            most = max(most, abs(colours[4 * other + channel] - colours[4 * site + channel]));
        return most;
    };
    const bool is_level = gap_at(site, true) > 2 * mean_step(steps) + 4;
    const int gap = gap_at(site, is_level), reach = gap / step + 2;
    if (!is_level && gap <= 2 * mean_step(steps + 2) + 4) return;
    float behind = MAX_DEPTH;
    for (int away = -reach; away <= reach; away += 2 * reach) {
        const int other = beside(is_level, away);
        if (contrast(other) <= SILENT_CONTRAST || SILENT_GAPS * gap_at(other, is_level) > gap) return;
        behind = fminf(behind, SILENT_BEHIND * sites[other].x);
    }
    for (int side = 0; side < 4 && behind > 0.f; ++side)
        for (int away = 0; away <= reach / 2; ++away) {
            const int other = beside(side < 2, side & 1 ? away : -away);
            if (2 * contrast(other) > SILENT_CONTRAST) break;
            if (sites[other].x >= behind) sites[other].y = 0.f;
        }
}
