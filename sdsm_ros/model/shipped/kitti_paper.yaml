format: 1
description: 64-beam LiDAR. Trained on KITTI, within the paper's own model.
terms: 'Fitted on KITTI (CC BY-NC-SA 3.0): not for commercial use.'
reversible: 1.0
gabor:
- sigma: 1.84
  sigma_omega: 0.0
masks:
- - [0.211, 0.381, 0.208]
  - [0.456, 1.0, 0.476]
  - [0.248, 0.828, 0.335]
prefilter:
  reach_x: 10
  reach_y: 9
  sx: 3.91
  sy: 3.09
  t0: 0.00158
  tr: 0.0426
  slope: 0.00137
  gain: 12.4
  threshold: 0.298
  hard: true
seed:
  reach_x: 0
  reach_y: 0
  wx: 3.3
  wy: 2.65
  falloff: 4.3
  near: 1.1
  k: 0.009
  follow_slope: 0.0
amle:
  radius: 1
  sweeps: 1
  kc_kx: 0.0941
  aspect: 1.0
  relax: 1.0
  step: paper
sensor:
  focal_px: 721.5377
  density: 0.0619
training:
  command: sdsm_train kitti/train --start defaults --space paper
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
      rmse_mm: 906.9
      mae_mm: 240.0
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 940.8
      mae_mm: 245.8
    result:
      rmse_mm: 960.5
      mae_mm: 244.1
