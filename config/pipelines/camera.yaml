# A camera's next-neighbour trigger: images in which several adjoining pixels are over a level.
#
#   sluice run camera                      on a simulated camera of 40 x 40 square pixels
#   sluice run camera --input events.npy   on yours, shaped [event, row, column]
#   ... --set image.neighbours=pairs.npy   for any other layout, shaped [event, pixel]; each row has two pixels that adjoin
#   ... --set pixel.above=8 --set image.min_size=4

source:
  # --input replaces the simulation.
  type: simulate
  shape: [40, 40]
  frames: 1000
  noise: 1.5
  inject: jets
  probability: 0.05
  amplitude: 200
  width: 1.2

stages:
  # In the camera's own unit, such as photoelectrons. A list gives each pixel a level of its own.
  - {name: pixel, type: zero_suppress, above: 5, publish: false}
  # Square pixels adjoin if they share an edge. An image's `size` is its pixels, and `sum` their light.
  - {name: image, type: group, diagonal: false, min_size: 3}
