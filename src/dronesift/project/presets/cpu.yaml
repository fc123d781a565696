# Real footage on a few cores. Each section here replaces the one in params.yaml.
predict:
  every: 15 # score every n-th labelled frame
  min_score: 0.005
  nms_iou: 0.3

detectors:
  single_frame:
    model: {backbone: yolov5, width: 0.25, depth: 0.33, input: frames, window: 1}
    train: {steps: 2400, batch: 16, crop: 96, learning_rate: 0.002, weight_decay: 0.05, decay: cosine}
    search: {}
    thresholds: {score: null} # null: chosen on validation

  multi_frame:
    model: {backbone: yolov5, width: 0.25, depth: 0.33, input: frames, window: 9}
    train: {steps: 2400, batch: 16, crop: 96, learning_rate: 0.002, weight_decay: 0.05, decay: cosine}
    search: {}
    thresholds: {score: null}

  spatiotemporal:
    model: {backbone: yolov5, width: 0.25, depth: 0.33, input: flow, window: 9}
    train: {steps: 2400, batch: 16, crop: 96, learning_rate: 0.002, weight_decay: 0.05, decay: cosine}
    search: {}
    thresholds: {score: null}

  cudm:
    model:
      backbone: yolov4
      width: 0.125
      depth: 0.12
      input: frames
      window: 1
      predictor: {channels: 8, past_frames: 4, spacing: 1, size: [160, 128], residual: true, gradient: spatial}
    train:
      steps: 2000
      batch: 16
      crop: 96
      learning_rate: 0.002
      weight_decay: 0.05
      decay: cosine
      loss: bce
      predictor: {steps: 400, batch: 8, crop: 64, learning_rate: 0.002, decay: cosine}
    search: {}
    thresholds:
      score: null
      gate: {limit_db: null, keep_drone_frames: 0.99, loss_quantile: 0.999, history_s: 10, hold_s: 0.5}

  sift:
    model: {backbone: sift, width: 1.0, depth: 1.0, input: frames, taps: [2, 8]}
    train:
      pretrained: false # true starts from the shipped model
      steps: null # 22,000 from scratch, and 500 if pretrained
      batch: 32
      crop: 64
      learning_rate: null # 0.003, and 0.0002
      weight_decay: 0.05
      decay: cosine
      loss: bce
      min_quality: 0.45
      background_share: 0.35
      clutter_share: 0.7
      class_balance: 0.8
      colour_jitter: 0.2
      scale_jitter: 0.12
      paste_share: 0.2
      still_share: 0.1
      rendered_share: 0.45
      rendered_margin_px: 10
      camera_share: 0.4
      mined_share: 0.1
      max_box_px: 80
    classifier: {steps: 14000, batch: 128, learning_rate: 0.004, weight_decay: 0.05, decay: cosine, samples: 150000, camera_share: 0.55}
    search: {gate: true, min_change: 8, noise_factor: 2.5, sweep_s: 15, tracks: true, delay_s: 0.4, int8: true}
    thresholds: {score: null}
