format: 1
description: lidar16 with sweep memory. Needs poses.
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
  sweeps: 5
  weight: 1.0
  decay: 0.905
  reach: 7
  width: 3.73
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
      rmse_mm: 1346.2
      mae_mm: 458.2
    result:
      rmse_mm: 1269.5
      mae_mm: 382.2
  held_out:
    from: the validation data
    frames: 6
    start:
      rmse_mm: 1398.1
      mae_mm: 460.4
    result:
      rmse_mm: 1276.9
      mae_mm: 386.4
