format: 1
description: lidar16 with sweep memory. Needs poses.
reversible: 1.0
gabor:
- sigma: 2.23
  sigma_omega: 0.0
masks:
- - [0.162, 0.316, 0.189]
  - [0.353, 1.0, 0.609]
  - [0.357, 1.0, 0.316]
prefilter:
  reach_x: 7
  reach_y: 9
  sx: 2.19
  sy: 2.88
  t0: 0.00217
  tr: 0.0765
  slope: 0.000713
  gain: 10.5
  threshold: 0.1
  hard: false
seed:
  reach_x: 9
  reach_y: 18
  wx: 4.2
  wy: 6.68
  falloff: 3.13
  near: 3.0
  k: 0.209
  follow_slope: 1.14
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.0517
  aspect: 0.756
  relax: 0.838
  step: steady
memory:
  sweeps: 5
  weight: 1.0
  decay: 0.852
  reach: 7
  width: 4.09
sensor:
  focal_px: 721.5377
  density: 0.0176
training:
  command: 'sdsm_train kitti/train --start lidar16 --pull 0.0 --range memory.reach=1:7 --range memory.sweeps=0:5
    --only memory --validate kitti/train --validate-span 6: --span 2:6 --beams 16 --poses register'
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
      rmse_mm: 1330.3
      mae_mm: 453.1
    result:
      rmse_mm: 1254.4
      mae_mm: 380.5
  held_out:
    from: the validation data
    frames: 6
    start:
      rmse_mm: 1369.1
      mae_mm: 452.8
    result:
      rmse_mm: 1263.0
      mae_mm: 384.9
