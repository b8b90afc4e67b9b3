# Bragg spots in X-ray diffraction images: pixels that stand out from the counting noise around them, and their groups.
#
#   sluice run spots                      on simulated images
#   sluice run spots --input frames.h5    on yours, shaped [image, row, column], in photons
#   ... --set good.constants.overload=65535 --set strong.constants.sigmas=4
#
# To keep the images with ten spots or more, add {type: menu, lines: {hit: {count: 10}}}.

source:
  # --input replaces the simulation, and keeps the names of its axes.
  type: simulate
  dtype: int32
  shape: [200, 200]
  axes: [time, row, column]
  frames: 40
  baseline: 25
  noise: 5
  inject: jets
  probability: 1
  amplitude: 1500
  width: 0.8

stages:
  # Gaps and dead pixels are negative. Set `overload` to the count at which your detector saturates.
  - {name: good, type: formula, expr: "0 <= x < overload", constants: {overload: 115897}}
  - {name: v, type: formula, inputs: [source, good], expr: "source * good", dtype: int32}
  - {name: squares, type: formula, expr: "x * x", dtype: float64}
  # The number, the sum and the sum of squares of the good pixels around each.
  - {name: n, type: window_sum, input: good, size: {row: 7, column: 7}}
  - {name: s, type: window_sum, input: v, size: {row: 7, column: 7}}
  - {name: q, type: window_sum, input: squares, size: {row: 7, column: 7}}
  # A pixel is strong if its window varies more than counts of photons would, and it lies well over that window's mean.
  - name: strong
    type: formula
    inputs: [v, n, s, q]
    expr: >-
      where(n >= 2 and n*q - s*s - s*(n - 1) > dispersion * s * sqrt(2*(n - 1)) and n*v - s > sigmas * sqrt(s*n), v, 0)
    constants: {dispersion: 6, sigmas: 3}
  - {name: pixel, type: zero_suppress, above: 0, publish: false}
  - {name: spot, type: group, diagonal: false, min_size: 3}
