format: 1
description: Indoor depth sampled at every 4th pixel. Trained on NYU-Depth V2.
terms: 'Fitted on NYU-Depth V2, which is published for research: not for commercial use.'
reversible: 0.0
gabor:
- sigma: 0.3
  sigma_omega: 0.325
masks:
- - [0.0834, 0.895, 0.105]
  - [0.285, 1.0, 0.0682]
  - [0.0481, 0.67, 0.0823]
prefilter:
  reach_x: 10
  reach_y: 9
  sx: 2.62
  sy: 2.23
  t0: 0.000684
  tr: 0.0214
  slope: 0.000789
  gain: 8.31
  threshold: 0.326
  hard: false
seed:
  reach_x: 3
  reach_y: 3
  wx: 4.8
  wy: 3.18
  falloff: 3.25
  near: -0.291
  k: 0.0113
  follow_slope: 0.0
amle:
  radius: 1
  sweeps: 1
  kc_kx: 0.00175
  aspect: 0.2
  relax: 1.0
  step: steady
sensor:
  focal_px: 0.0
  density: 0.0629
training:
  command: sdsm_train nyu/train --start defaults --pull 0.01
  version: 0.1.0
  backend: cpu
  data:
  - nyu/train
  labels: ground truth
  seed: 0
  particles: 40
  generations: 30
  fitted:
    names:
    - '00017'
    - '00027'
    - 00028
    - '00030'
    frames: 4
    start:
      rmse_mm: 102.2
      mae_mm: 20.2
    result:
      rmse_mm: 70.1
      mae_mm: 14.8
    bilinear:
      rmse_mm: 98.8
      mae_mm: 19.6
  held_out: null
