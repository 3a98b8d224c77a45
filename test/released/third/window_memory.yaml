format: 1
description: Trained on the synthetic street.
reversible: 0.386
gabor:
- sigma: 1.32
  sigma_omega: 1.28
- sigma: 1.04
  sigma_omega: 0.287
- sigma: 0.678
  sigma_omega: 0.0
- sigma: 0.437
  sigma_omega: 0.0332
masks:
- - [0.526, 1.0, 0.575]
  - [1.0, 1.0, 1.0]
  - [0.427, 0.497, 0.065]
prefilter:
  reach_x: 7
  reach_y: 9
  sx: 4.07
  sy: 1.5
  t0: 0.00186
  tr: 0.0173
  slope: 0.000885
  gain: 27.7
  threshold: 0.483
  hard: false
seed:
  reach_x: 10
  reach_y: 40
  wx: 1.7
  wy: 4.05
  falloff: 2.4
  near: 2.35
  k: 1.0
  follow_slope: 1.14
  kind: window
quadrants:
  reach: 108
  gate: 0.02
  contrast: 1.0
  colour: 1.0
  guidance: 0.01
  surface: 0.05
  agreement: 0.6
  lattice: 0.0
  noise: 0.0
  outline: 0.0
  corners: false
amle:
  radius: 1
  sweeps: 6
  kc_kx: 0.0586
  aspect: 1.12
  relax: 0.726
  step: steady
memory:
  sweeps: 5
  weight: 0.0699
  decay: 0.888
  reach: 7
  width: 3.93
sensor:
  focal_px: 720.0
  density: 0.0165
training:
  command: 'sdsm_train street:4 --frames 1 --particles 3 --generations 6 --start lidar16_memory --pull
    0.0 --memory --held-out 1 --span 2: --beams 16'
  version: 0.1.0
  backend: cpu
  data:
  - the synthetic street
  labels: ground truth
  seed: 0
  particles: 3
  generations: 6
  fitted:
    names:
    - '000002'
    frames: 1
    start:
      rmse_mm: 2637.8
      mae_mm: 406.3
    result:
      rmse_mm: 2084.2
      mae_mm: 370.0
  held_out:
    from: the drives that were fitted
    frames: 1
    start:
      rmse_mm: 2613.3
      mae_mm: 413.8
    result:
      rmse_mm: 1948.8
      mae_mm: 360.6
