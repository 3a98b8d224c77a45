format: 1
description: lidar32 with sweep memory. Needs poses.
reversible: 0.992
gabor:
- sigma: 1.86
  sigma_omega: 0.0191
masks:
- - [0.132, 0.361, 0.211]
  - [0.338, 1.0, 0.621]
  - [0.221, 1.0, 0.558]
prefilter:
  reach_x: 7
  reach_y: 9
  sx: 3.45
  sy: 4.05
  t0: 0.00273
  tr: 0.062
  slope: 0.000791
  gain: 9.98
  threshold: 0.101
  hard: false
seed:
  reach_x: 7
  reach_y: 11
  wx: 3.5
  wy: 5.36
  falloff: 3.33
  near: 2.36
  k: 0.0365
  follow_slope: 1.03
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.238
  aspect: 0.657
  relax: 0.817
  step: steady
memory:
  sweeps: 3
  weight: 1.0
  decay: 0.979
  reach: 5
  width: 3.1
sensor:
  focal_px: 721.5377
  density: 0.0307
training:
  command: 'sdsm_train kitti/train --start lidar32 --pull 0.0 --range memory.reach=1:5 --range memory.sweeps=0:3
    --only memory --validate kitti/train --validate-span 6: --span 2:6 --beams 32 --poses register'
  version: 0.1.0
  backend: cpu
  data:
  - kitti/train
  labels: ground truth
  seed: 0
  particles: 40
  generations: 30
  fitted:
    names:
    - 2011_09_26_drive_0001_sync/image_02/0000000007
    - 2011_09_26_drive_0001_sync/image_02/0000000008
    - 2011_09_26_drive_0001_sync/image_02/0000000009
    - 2011_09_26_drive_0001_sync/image_02/0000000010
    frames: 4
    start:
      rmse_mm: 1062.8
      mae_mm: 306.5
    result:
      rmse_mm: 1009.5
      mae_mm: 275.7
  held_out:
    from: the validation data
    frames: 6
    start:
      rmse_mm: 1083.9
      mae_mm: 309.0
    result:
      rmse_mm: 997.8
      mae_mm: 281.6
