format: 1
description: 16-beam LiDAR. Trained on KITTI scans thinned to every fourth band.
reversible: 0.998
gabor:
- sigma: 2.06
  sigma_omega: 0.00966
masks:
- - [0.168, 0.406, 0.272]
  - [0.375, 1.0, 0.533]
  - [0.322, 1.0, 0.619]
prefilter:
  reach_x: 10
  reach_y: 9
  sx: 2.55
  sy: 3.33
  t0: 0.0018
  tr: 0.0866
  slope: 0.000727
  gain: 8.76
  threshold: 0.1
  hard: false
seed:
  reach_x: 7
  reach_y: 18
  wx: 4.0
  wy: 6.63
  falloff: 3.25
  near: 2.99
  k: 0.0925
  follow_slope: 1.1
amle:
  radius: 1
  sweeps: 2
  kc_kx: 0.192
  aspect: 0.551
  relax: 0.829
  step: steady
memory:
  sweeps: 0
  weight: 0.3
  decay: 0.8
  reach: 3
  width: 3.0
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
      rmse_mm: 1736.0
      mae_mm: 736.4
    result:
      rmse_mm: 1341.9
      mae_mm: 453.6
  held_out:
    from: the drives that were fitted
    frames: 8
    start:
      rmse_mm: 1764.7
      mae_mm: 743.9
    result:
      rmse_mm: 1373.6
      mae_mm: 451.1
