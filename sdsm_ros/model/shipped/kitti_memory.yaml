format: 1
description: kitti with sweep memory. Needs poses.
reversible: 0.896
gabor:
- sigma: 1.71
  sigma_omega: 0.0265
masks:
- - [0.169, 0.392, 0.222]
  - [0.385, 1.0, 0.591]
  - [0.284, 0.631, 0.321]
prefilter:
  reach_x: 10
  reach_y: 9
  sx: 3.73
  sy: 3.17
  t0: 0.00127
  tr: 0.0439
  slope: 0.00131
  gain: 11.4
  threshold: 0.204
  hard: false
seed:
  reach_x: 7
  reach_y: 8
  wx: 2.95
  wy: 2.56
  falloff: 4.4
  near: 1.13
  k: 0.014
  follow_slope: 0.517
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.128
  aspect: 0.59
  relax: 0.799
  step: steady
memory:
  sweeps: 2
  weight: 1.0
  decay: 1.0
  reach: 3
  width: 2.34
sensor:
  focal_px: 721.5377
  density: 0.0611
training:
  command: 'sdsm_train kitti/train --pull 0.0 --range memory.reach=1:3 --range memory.sweeps=0:2 --only
    memory --validate kitti/train --validate-span 6: --span 2:6 --poses register'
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
      rmse_mm: 964.8
      mae_mm: 249.4
    result:
      rmse_mm: 940.1
      mae_mm: 234.5
  held_out:
    from: the validation data
    frames: 6
    start:
      rmse_mm: 902.9
      mae_mm: 241.1
    result:
      rmse_mm: 855.5
      mae_mm: 228.1
