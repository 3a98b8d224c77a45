format: 1
description: 64-beam LiDAR. Hand-set values.
reversible: 1.0
gabor:
- sigma: 1.7
  sigma_omega: 0.1
masks:
- - [0.25, 0.5, 0.25]
  - [0.5, 1.0, 0.5]
  - [0.25, 0.5, 0.25]
prefilter:
  reach_x: 10
  reach_y: 9
  sx: 3.8
  sy: 3.0
  t0: 0.0012
  tr: 0.04
  slope: 0.0012
  gain: 12.0
  threshold: 0.29
  hard: false
seed:
  reach_x: 8
  reach_y: 7
  wx: 3.3
  wy: 2.65
  falloff: 4.3
  near: 1.1
  k: 0.009
  follow_slope: 0.0
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.06
  aspect: 0.73
  relax: 0.82
  step: steady
memory:
  sweeps: 0
  weight: 0.3
  decay: 0.8
  reach: 3
  width: 3.0
sensor:
  focal_px: 721.5377
  density: 0.06
training: {}
