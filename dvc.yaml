# Device and worker count are not params, so a cache made with a GPU is valid without one.
# PYTHONPATH makes a queued experiment run its own copy of the source, and not the installed one.
stages:
  # Each of the others depends on a fingerprint of the code that it imports, and of no other.
  fingerprint:
    cmd: PYTHONPATH=src python stages/fingerprint.py
    deps:
      - stages
      - src/dronesift
    params: [flow, detectors]
    outs: [data/fingerprints]

  sample:
    foreach: ${sample}
    do:
      cmd: PYTHONPATH=src python stages/sample.py
      deps:
        - data/fingerprints/sample
      params: [sample]
      outs:
        - data/sample: {persist: true} # or DVC would delete footage that somebody put there

  clips:
    cmd: PYTHONPATH=src python stages/clips.py
    deps:
      - ${data.path}
      - data/fingerprints/clips
    outs:
      - data/clip_info: {persist: true} # kept between runs, so only new clips are decoded

  labels:
    cmd: PYTHONPATH=src python stages/labels.py
    deps:
      - ${data.path}
      - data/clip_info
      - data/fingerprints/labels
    params: [labels]
    outs: [data/labels.parquet]

  split:
    cmd: PYTHONPATH=src python stages/split.py
    deps:
      - ${data.path}
      - data/clip_info/index.parquet
      - data/labels.parquet
      - data/fingerprints/split
    params: [split]
    outs:
      - data/split.parquet
      - splits.csv: {persist: true, cache: false} # in git: it is why a new clip moves no other

  selection:
    cmd: PYTHONPATH=src python stages/selection.py
    deps:
      - data/clip_info
      - data/split.parquet
      - data/fingerprints/selection # has the models' windows
    outs: [data/selection.parquet]

  # Training depends on the stamps of these two, so frames kept for one model retrain no other.
  frames:
    cmd: PYTHONPATH=src python stages/frames.py
    deps:
      - data/clip_info/index.parquet # has each video's digest, and so stands for the videos
      - data/selection.parquet
      - data/fingerprints/frames
    outs:
      - data/frames: {persist: true}
      - data/frames.stamp

  flow:
    cmd: PYTHONPATH=src python stages/flow.py
    deps:
      - data/frames
      - data/frames.stamp
      - data/fingerprints/flow # has the flow params, if any model reads flow
    outs:
      - data/flow: {persist: true}
      - data/flow.stamp

  train:
    foreach: ${detectors}
    do:
      cmd: PYTHONPATH=src python stages/train.py ${key}
      deps:
        - data/clip_info/index.parquet
        - data/${item.model.input}.stamp # frames or flow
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
      cmd: PYTHONPATH=src python stages/classifier.py ${key}
      deps:
        - data/clip_info/index.parquet
        - data/frames.stamp
        - data/labels.parquet
        - data/split.parquet
        - data/fingerprints/classifier-${key} # has the model's `classifier` params
      outs:
        - data/classifiers/${key}.safetensors

  predict:
    foreach: ${detectors}
    do:
      cmd: PYTHONPATH=src python stages/predict.py ${key}
      deps:
        - data/clip_info/index.parquet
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
      cmd: PYTHONPATH=src python stages/evaluate.py ${key}
      deps:
        - data/clip_info/index.parquet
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
    cmd: PYTHONPATH=src python stages/report.py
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
