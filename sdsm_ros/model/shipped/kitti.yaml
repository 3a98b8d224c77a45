format: 1
description: 64-beam LiDAR. Trained on KITTI, with a structure that is cheap to run.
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
  sweeps: 0
  weight: 0.3
  decay: 0.8
  reach: 3
  width: 3.0
sensor:
  focal_px: 721.5377
  density: 0.0619
training:
  command: sdsm_train kitti/train --start defaults --fix gabor.count=1 --fix amle.radius=1 --range masks.count=1:2
    --range amle.sweeps=1:3 --range seed.reach_x=0:7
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
    - 2011_09_26_drive_0001_sync/image_02/0000000010
    - 2011_09_26_drive_0001_sync/image_02/0000000013
    - 2011_09_26_drive_0001_sync/image_02/0000000015
    frames: 4
    start:
      rmse_mm: 900.8
      mae_mm: 242.7
    result:
      rmse_mm: 845.4
      mae_mm: 226.2
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 940.8
      mae_mm: 245.8
    result:
      rmse_mm: 886.5
      mae_mm: 228.7
