format: 1
description: 'Where the fits of general and open start: their structure, with no weights.'
terms: 'Apache-2.0, as the project.'
reversible: 0.748
gabor:
- sigma: 1.0
  sigma_omega: 0.0
masks:
- - [0.01, 0.08, 0.01]
  - [0.08, 1.0, 0.08]
  - [0.01, 0.08, 0.01]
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
  reach_x: 8
  reach_y: 7
  wx: 3.3
  wy: 2.65
  falloff: 4.3
  near: 1.1
  k: 0.009
  follow_slope: 0.0
  kind: quadrant
quadrants:
  reach: 144
  gate: 0.006
  contrast: 1.0
  colour: 1.0
  guidance: 0.3
  surface: 0.02
  agreement: 0.8
  lattice: 0.25
  noise: 0.04
  outline: 14.0
  corners: true
amle:
  radius: 1
  sweeps: 1
  kc_kx: 0.187
  aspect: 0.73
  relax: 0.3
  step: steady
sensor:
  focal_px: 721.5377
  density: 0.0
training: {}
