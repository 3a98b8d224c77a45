format: 1
description: 16-beam LiDAR. Trained on KITTI scans thinned to every fourth band.
terms: 'Fitted on KITTI (CC BY-NC-SA 3.0): not for commercial use.'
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
sensor:
  focal_px: 721.5377
  density: 0.0176
training:
  command: sdsm_train kitti/train --pull 0.03 --fix gabor.count=1 --fix amle.radius=1 --range masks.count=1:2
    --range amle.sweeps=1:3 --range seed.reach_x=7:15 --range seed.reach_y=18:32 --range seed.wx=4:16
    --range seed.wy=6:24 --range prefilter.reach_y=9:28 --beams 16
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
      rmse_mm: 1851.8
      mae_mm: 734.2
    result:
      rmse_mm: 1329.0
      mae_mm: 450.8
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 1894.5
      mae_mm: 748.1
    result:
      rmse_mm: 1356.3
      mae_mm: 448.1
