format: 1
description: 32-beam LiDAR. Trained on KITTI scans thinned to every second band.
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
  sweeps: 0
  weight: 0.3
  decay: 0.8
  reach: 3
  width: 3.0
sensor:
  focal_px: 721.5377
  density: 0.0311
training:
  command: sdsm_train kitti/train --pull 0.03 --fix gabor.count=1 --fix amle.radius=1 --range masks.count=1:2
    --range amle.sweeps=1:3 --range seed.reach_x=7:15 --range seed.reach_y=11:18 --range seed.wx=3.5:12
    --range seed.wy=4:14 --range prefilter.reach_y=9:18 --beams 32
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
      rmse_mm: 1110.3
      mae_mm: 343.4
    result:
      rmse_mm: 1011.1
      mae_mm: 299.3
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 1196.3
      mae_mm: 349.8
    result:
      rmse_mm: 1083.4
      mae_mm: 303.3
