# Every key is explained in dronesift's docs/params.md.
version: 1

data:
  path: data/sample # a folder of videos, each with its labels beside it

sample: # `sample: {}` switches this stage off
  synthetic: {seed: 0, clips: 30, frames: 240, size: [256, 160]}

labels:
  format: auto
  classes: {} # for example {uav: drone, kite: ignore, person: null}
  pixel_base: auto

flow:
  window: 3
  damping: 32

split:
  by: clip # or a column of clips.csv; `frame` is the paper's, and inflates every score
  ratios: [7, 2, 1]
  seed: 0
  guard_frames: 18

predict:
  every: 2 # score every n-th labelled frame
  min_score: 0.005
  nms_iou: 0.3

detectors:
  single_frame:
    model: {backbone: yolov5, width: 0.25, depth: 0.33, input: frames, window: 1}
    train: {steps: 600, batch: 24, crop: 64, learning_rate: 0.004, weight_decay: 0.05, decay: cosine}
    search: {}
    thresholds: {score: null} # null: chosen on validation

  multi_frame:
    model: {backbone: yolov5, width: 0.25, depth: 0.33, input: frames, window: 9}
    train: {steps: 600, batch: 24, crop: 64, learning_rate: 0.004, weight_decay: 0.05, decay: cosine}
    search: {}
    thresholds: {score: null}

  spatiotemporal:
    model: {backbone: yolov5, width: 0.25, depth: 0.33, input: flow, window: 9}
    train: {steps: 600, batch: 24, crop: 64, learning_rate: 0.004, weight_decay: 0.05, decay: cosine}
    search: {}
    thresholds: {score: null}

  cudm:
    model:
      backbone: yolov4
      width: 0.125
      depth: 0.12
      input: frames
      window: 1
      predictor: {channels: 8, past_frames: 4, spacing: 1, size: [128, 80], residual: true, gradient: spatial}
    train:
      steps: 500
      batch: 24
      crop: 64
      learning_rate: 0.004
      weight_decay: 0.05
      decay: cosine
      loss: bce
      predictor: {steps: 300, batch: 8, crop: 64, learning_rate: 0.002, decay: cosine}
    search: {}
    thresholds:
      score: null
      gate: {limit_db: null, keep_drone_frames: 0.99, loss_quantile: 0.999, history_s: 10, hold_s: 0.5}

  sift:
    model: {backbone: sift, width: 1.0, depth: 1.0, input: frames, taps: [2, 8]}
    train:
      pretrained: false # true starts from the shipped model
      steps: 500
      batch: 24
      crop: 64
      learning_rate: 0.003
      weight_decay: 0.05
      decay: cosine
      loss: bce
      background_share: 0.25
      clutter_share: 0.7
      class_balance: 0.8
      colour_jitter: 0.25
      scale_jitter: 0.12
      paste_share: 0.25
      still_share: 0.1
      min_quality: 0.45
      rendered_share: 0.2
      rendered_margin_px: 0
      camera_share: 0.1
      mined_share: 0.1
    classifier: {steps: 400, batch: 64, learning_rate: 0.004, decay: cosine, samples: 5000, rendered_share: 0.3}
    search: {gate: true, min_change: 8, noise_factor: 2.5, sweep_s: 15, tracks: true, delay_s: 0.4, int8: true}
    thresholds: {score: null}
