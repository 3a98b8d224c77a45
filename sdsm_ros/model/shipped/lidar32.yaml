format: 1
description: 32-beam LiDAR. Trained on KITTI scans thinned to every second band.
terms: 'Fitted on KITTI (CC BY-NC-SA 3.0): not for commercial use.'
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
      rmse_mm: 1117.1
      mae_mm: 348.1
    result:
      rmse_mm: 1015.6
      mae_mm: 298.9
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 1199.7
      mae_mm: 354.2
    result:
      rmse_mm: 1089.7
      mae_mm: 302.8
