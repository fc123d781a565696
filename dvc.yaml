# Device and worker count are not params, so a cache made with a GPU is valid without one.
stages:
  # Each of the others depends on a fingerprint of the code that it imports, and of no other.
  fingerprint:
    cmd: python stages/fingerprint.py
    deps:
      - stages
      - src/dronesift
    params: [flow, detectors]
    outs: [data/fingerprints]

  sample:
    foreach: ${sample}
    do:
      cmd: python stages/sample.py
      deps:
        - data/fingerprints/sample
      params: [sample]
      outs:
        - data/sample: {persist: true} # or DVC would delete footage that somebody put there

  frames:
    cmd: python stages/frames.py
    deps:
      - ${data.path}
      - data/fingerprints/frames
    outs:
      - data/frames: {persist: true} # kept between runs, so only new clips are decoded

  labels:
    cmd: python stages/labels.py
    deps:
      - ${data.path}
      - data/frames
      - data/fingerprints/labels
    params: [labels]
    outs: [data/labels.parquet]

  split:
    cmd: python stages/split.py
    deps:
      - ${data.path}
      - data/frames/index.parquet
      - data/labels.parquet
      - data/fingerprints/split
    params: [split]
    outs:
      - data/split.parquet
      - splits.csv: {persist: true, cache: false} # in git: it is why a new clip moves no other

  flow:
    cmd: python stages/flow.py
    deps:
      - data/frames
      - data/fingerprints/flow # has the flow params, if any model reads flow
    outs:
      - data/flow: {persist: true}

  train:
    foreach: ${detectors}
    do:
      cmd: python stages/train.py ${key}
      deps:
        - data/frames/index.parquet
        - data/${item.model.input} # frames or flow
        - data/labels.parquet
        - data/split.parquet
        - data/fingerprints/train-${key}
      params:
        - detectors.${key}.model
        - detectors.${key}.train
      outs:
        - data/weights/${key}.safetensors
      plots:
        - plots/training/${key}.csv:
            x: step
            y: loss
            title: Training loss of ${key}
            template: stages/plots/series.json

  classifier:
    foreach: ${detectors}
    do:
      cmd: python stages/classifier.py ${key}
      deps:
        - data/frames
        - data/labels.parquet
        - data/split.parquet
        - data/fingerprints/classifier-${key} # has the model's `classifier` params
      outs:
        - data/classifiers/${key}.safetensors

  predict:
    foreach: ${detectors}
    do:
      cmd: python stages/predict.py ${key}
      deps:
        - data/frames/index.parquet # has each video's digest, and so stands for the videos
        - data/split.parquet
        - data/weights/${key}.safetensors
        - data/classifiers/${key}.safetensors
        - data/fingerprints/predict-${key}
      params:
        - predict
        - detectors.${key}.search
      outs:
        - data/predictions/${key}.parquet
        - data/timelines/${key}.parquet
        - data/pretrained/${key} # the same of the model that it was fine-tuned from, if any

  evaluate:
    foreach: ${detectors}
    do:
      cmd: python stages/evaluate.py ${key}
      deps:
        - data/frames/index.parquet
        - data/labels.parquet
        - data/split.parquet
        - data/weights/${key}.safetensors
        - data/classifiers/${key}.safetensors
        - data/predictions/${key}.parquet
        - data/timelines/${key}.parquet
        - data/pretrained/${key}
        - data/fingerprints/evaluate-${key}
      params:
        - detectors.${key}.search
        - detectors.${key}.thresholds
      outs:
        - models/${key}.safetensors
        - data/evaluation/${key}
      metrics:
        - metrics/${key}.json: {cache: false}
      plots:
        - plots/pr/${key}.csv:
            x: recall
            y: precision
            title: Drone PR curve of ${key} on test

  report:
    cmd: python stages/report.py
    deps:
      - data/frames
      - data/labels.parquet
      - data/split.parquet
      - data/predictions
      - data/evaluation
      - data/fingerprints/report
    params: [flow, detectors]
    outs:
      - metrics/summary.md: {cache: false}
      - metrics/report.html
    plots:
      - plots/pictures
      - plots/psnr.csv:
          x: time_s
          y: psnr
          title: The gate's PSNR on a test clip
          template: stages/plots/series.json
