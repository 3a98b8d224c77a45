format: 1
description: kitti with sweep memory. Needs poses.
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
memory:
  sweeps: 2
  weight: 1.0
  decay: 1.0
  reach: 3
  width: 2.46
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
      rmse_mm: 968.6
      mae_mm: 249.1
    result:
      rmse_mm: 944.6
      mae_mm: 234.5
  held_out:
    from: the validation data
    frames: 6
    start:
      rmse_mm: 901.0
      mae_mm: 240.0
    result:
      rmse_mm: 853.8
      mae_mm: 227.7
