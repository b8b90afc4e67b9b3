plugins: [build/libclip.so]
source: {type: simulate, frames: 10000, noise: 10}
stages:
  - {type: clip, limit: 30, budget: 10ms}
  - {type: threshold, above: 29}
