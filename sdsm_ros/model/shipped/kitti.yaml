format: 1
description: 64-beam LiDAR. Trained on KITTI, with a structure that is cheap to run.
terms: 'Fitted on KITTI (CC BY-NC-SA 3.0): not for commercial use.'
reversible: 0.748
gabor:
- sigma: 1.77
  sigma_omega: 0.0
masks:
- - [0.156, 0.399, 0.235]
  - [0.412, 0.974, 0.549]
  - [0.246, 0.738, 0.303]
prefilter:
  reach_x: 7
  reach_y: 7
  sx: 3.66
  sy: 3.26
  t0: 0.0012
  tr: 0.0455
  slope: 0.00131
  gain: 12.0
  threshold: 0.241
  hard: false
seed:
  reach_x: 7
  reach_y: 6
  wx: 2.88
  wy: 2.78
  falloff: 4.4
  near: 1.38
  k: 0.0121
  follow_slope: 0.526
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.187
  aspect: 0.74
  relax: 0.805
  step: steady
sensor:
  focal_px: 721.5377
  density: 0.0619
training:
  command: sdsm_train kitti/train --start defaults --fix gabor.count=1 --fix amle.radius=1 --fix prefilter.reach_x=7
    --fix prefilter.reach_y=7 --range masks.count=1:2 --range amle.sweeps=1:2 --range seed.reach_x=0:7
    --range seed.reach_y=0:6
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
      rmse_mm: 848.4
      mae_mm: 225.8
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 940.8
      mae_mm: 245.8
    result:
      rmse_mm: 887.4
      mae_mm: 227.9
