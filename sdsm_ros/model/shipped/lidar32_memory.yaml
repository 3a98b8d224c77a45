format: 1
description: lidar32 with sweep memory. Needs poses.
reversible: 0.97
gabor:
- sigma: 1.72
  sigma_omega: 0.0
masks:
- - [0.135, 0.27, 0.227]
  - [0.324, 1.0, 0.559]
  - [0.304, 1.0, 0.389]
prefilter:
  reach_x: 10
  reach_y: 9
  sx: 3.67
  sy: 2.73
  t0: 0.00481
  tr: 0.0672
  slope: 0.000793
  gain: 11.8
  threshold: 0.1
  hard: false
seed:
  reach_x: 7
  reach_y: 11
  wx: 3.5
  wy: 5.36
  falloff: 3.32
  near: 2.43
  k: 0.0286
  follow_slope: 1.02
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.157
  aspect: 0.559
  relax: 0.795
  step: steady
memory:
  sweeps: 3
  weight: 1.0
  decay: 1.0
  reach: 4
  width: 3.14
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
      rmse_mm: 1071.3
      mae_mm: 311.4
    result:
      rmse_mm: 1019.3
      mae_mm: 278.1
  held_out:
    from: the validation data
    frames: 6
    start:
      rmse_mm: 1091.5
      mae_mm: 314.1
    result:
      rmse_mm: 1011.4
      mae_mm: 285.8
