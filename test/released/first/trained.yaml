format: 1
description: Trained on frames.
reversible: 0.0382
gabor:
- sigma: 3.94
  sigma_omega: 0.0
- sigma: 0.456
  sigma_omega: 0.0311
- sigma: 0.608
  sigma_omega: 0.0
- sigma: 1.01
  sigma_omega: 0.0
- sigma: 0.657
  sigma_omega: 0.151
masks:
- - [0.138, 0.365, 0.0546]
  - [0.432, 0.565, 0.57]
  - [0.295, 0.2, 0.324]
prefilter:
  reach_x: 7
  reach_y: 7
  sx: 4.87
  sy: 5.2
  t0: 0.0015
  tr: 0.0509
  slope: 0.00109
  gain: 19.3
  threshold: 0.1
  hard: false
seed:
  reach_x: 8
  reach_y: 6
  wx: 3.28
  wy: 2.08
  falloff: 3.23
  near: 0.736
  k: 0.446
  follow_slope: 1.14
amle:
  radius: 1
  sweeps: 4
  kc_kx: 0.616
  aspect: 0.71
  relax: 0.828
  step: steady
memory:
  sweeps: 0
  weight: 0.3
  decay: 0.8
  reach: 3
  width: 3.0
sensor:
  focal_px: 0.0
  density: 0.0677
training:
  command: sdsm_train frames --frames 1 --particles 3 --generations 6 --pull 0.0
  version: 0.1.0
  backend: cpu
  data:
  - frames
  labels: ground truth
  seed: 0
  particles: 3
  generations: 6
  fitted:
    names:
    - '000'
    frames: 1
    start:
      rmse_mm: 12203.6
      mae_mm: 5324.0
    result:
      rmse_mm: 9577.5
      mae_mm: 4792.1
  held_out:
    from: the drives that were fitted
    frames: 1
    start:
      rmse_mm: 11176.9
      mae_mm: 4704.9
    result:
      rmse_mm: 9866.3
      mae_mm: 4699.6
