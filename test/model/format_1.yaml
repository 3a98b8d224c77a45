format: 1
description: Every key of format 1
reversible: 0.25
gabor:
- {sigma: 0.8, sigma_omega: 0.2}
- {sigma: 2.0, sigma_omega: 1.5}
masks:
- [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
prefilter: {reach_x: 11, reach_y: 12, sx: 3.1, sy: 3.2, t0: 0.002, tr: 0.05, slope: 0.003,
  gain: 13.0, threshold: 0.3, hard: true}
seed: {reach_x: 5, reach_y: 6, wx: 2.1, wy: 2.2, falloff: 4.5, near: 1.2, k: 0.01, follow_slope: 0.7}
amle: {radius: 2, sweeps: 3, kc_kx: 0.07, aspect: 0.8, relax: 0.9, step: paper}
memory: {sweeps: 4, weight: 0.4, decay: 0.6, reach: 2, width: 2.5}
sensor: {focal_px: 700.0, density: 0.05}
training: {seed: 7}
