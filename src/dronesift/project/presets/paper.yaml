# The papers' sizes and settings. Each section here replaces the one in params.yaml.
predict:
  every: 1 # score every n-th labelled frame
  min_score: 0.005
  nms_iou: 0.3

# `accumulate` cuts a batch into pieces that fit the first paper's card of 12 GB. The three that it
# compares have the same, since BatchNorm sees one piece at a time.
detectors:
  single_frame:
    model: {backbone: yolov5, width: 0.5, depth: 0.33, input: frames, window: 1, resize: [1920, 1080]}
    train: {epochs: 500, batch: 8, accumulate: 4, echo: 4, learning_rate: 0.001, loss: varifocal}
    search: {}
    thresholds: {score: null} # null: chosen on validation

  multi_frame:
    model: {backbone: yolov5, width: 0.5, depth: 0.33, input: frames, window: 9, resize: [1920, 1080]}
    train: {epochs: 500, batch: 8, accumulate: 4, echo: 4, learning_rate: 0.001, loss: varifocal}
    search: {}
    thresholds: {score: null}

  spatiotemporal:
    model: {backbone: yolov5, width: 0.5, depth: 0.33, input: flow, window: 9, resize: [1920, 1080]}
    train: {epochs: 500, batch: 8, accumulate: 4, echo: 4, learning_rate: 0.001, loss: varifocal}
    search: {}
    thresholds: {score: null}

  cudm:
    model:
      backbone: yolov4
      width: 1.0
      depth: 1.0
      input: frames
      window: 1
      resize: [480, 480]
      predictor: {channels: 64, past_frames: 4, spacing: 1, size: [512, 288], residual: false, gradient: spatial}
    train: # the paper gives no schedule for YOLOv4, so this one is ours
      epochs: 100
      echo: 4
      batch: 8
      learning_rate: 0.001
      decay: cosine
      loss: bce
      predictor: {steps: 3000, batch: 4, learning_rate: 0.0002}
    search: {}
    thresholds:
      score: null
      gate: {limit_db: null, keep_drone_frames: 0.99, loss_quantile: 0.999, history_s: 10, hold_s: 0}
