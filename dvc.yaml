# Device and worker count are not params, so a cache made with a GPU is valid without one.
stages:
  sample:
    foreach: ${sample}
    do:
      cmd: python stages/sample.py
      deps:
        - stages/sample.py
        - src/dronesift/boxes.py
        - src/dronesift/common
        - src/dronesift/project/params.py
        - src/dronesift/project/stage.py
        - src/dronesift/video/writer.py
        - src/dronesift/dataset/sample.py
      params: [sample]
      outs:
        - data/sample: {persist: true} # or DVC would delete footage that somebody put there

  frames:
    cmd: python stages/frames.py
    deps:
      - ${data.path}
      - stages/frames.py
      - src/dronesift/boxes.py
      - src/dronesift/common
      - src/dronesift/project/params.py
      - src/dronesift/project/stage.py
      - src/dronesift/video
      - src/dronesift/motion/flow.py
      - src/dronesift/dataset/discovery.py
      - src/dronesift/dataset/shards.py
      - src/dronesift/dataset/extraction.py
    outs:
      - data/frames: {persist: true} # kept between runs, so only new clips are decoded

  labels:
    cmd: python stages/labels.py
    deps:
      - ${data.path}
      - data/frames
      - stages/labels.py
      - src/dronesift/boxes.py
      - src/dronesift/common
      - src/dronesift/project/params.py
      - src/dronesift/project/stage.py
      - src/dronesift/video
      - src/dronesift/motion/flow.py
      - src/dronesift/dataset/discovery.py
      - src/dronesift/dataset/shards.py
      - src/dronesift/dataset/extraction.py
      - src/dronesift/labels
      - src/dronesift/dataset/catalogue.py
      - src/dronesift/dataset/pairing.py
      - src/dronesift/dataset/labelling.py
    params: [labels]
    outs: [data/labels.parquet]

  split:
    cmd: python stages/split.py
    deps:
      - ${data.path}
      - data/frames/index.parquet
      - data/labels.parquet
      - stages/split.py
      - src/dronesift/boxes.py
      - src/dronesift/common
      - src/dronesift/project/params.py
      - src/dronesift/project/stage.py
      - src/dronesift/video
      - src/dronesift/motion/flow.py
      - src/dronesift/dataset/discovery.py
      - src/dronesift/dataset/shards.py
      - src/dronesift/dataset/extraction.py
      - src/dronesift/dataset/catalogue.py
      - src/dronesift/dataset/assignment.py
      - src/dronesift/dataset/split.py
    params: [split]
    outs:
      - data/split.parquet
      - splits.csv: {persist: true, cache: false} # in git: it is why a new clip moves no other

  flow:
    cmd: python stages/flow.py
    deps:
      - data/frames
      - stages/flow.py
      - src/dronesift/boxes.py
      - src/dronesift/common
      - src/dronesift/project/params.py
      - src/dronesift/project/stage.py
      - src/dronesift/video
      - src/dronesift/motion/flow.py
      - src/dronesift/dataset/discovery.py
      - src/dronesift/dataset/shards.py
      - src/dronesift/dataset/extraction.py
    params: [flow]
    outs:
      - data/flow: {persist: true}

  train:
    foreach: ${detectors}
    do:
      cmd: python stages/train.py ${key}
      deps:
        - data/frames/index.parquet
        - data/${item.model.input} # frames or flow: flow params retrain only what reads flow
        - data/labels.parquet
        - data/split.parquet
        - stages/train.py
        - src/dronesift/boxes.py
        - src/dronesift/common
        - src/dronesift/project/params.py
        - src/dronesift/project/stage.py
        - src/dronesift/video
        - src/dronesift/motion/flow.py
        - src/dronesift/dataset/discovery.py
        - src/dronesift/dataset/shards.py
        - src/dronesift/dataset/extraction.py
        - src/dronesift/dataset/split.py
        - src/dronesift/motion/contrast.py
        - src/dronesift/models
        - src/dronesift/training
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

  predict:
    foreach: ${detectors}
    do:
      cmd: python stages/predict.py ${key}
      deps:
        - data/frames/index.parquet # has each video's digest, and so stands for the videos
        - data/split.parquet
        - data/weights/${key}.safetensors
        - stages/predict.py
        - src/dronesift/boxes.py
        - src/dronesift/common
        - src/dronesift/project/params.py
        - src/dronesift/project/stage.py
        - src/dronesift/video
        - src/dronesift/motion
        - src/dronesift/dataset/split.py
        - src/dronesift/dataset/discovery.py
        - src/dronesift/dataset/shards.py
        - src/dronesift/dataset/extraction.py
        - src/dronesift/models
        - src/dronesift/inference
      params:
        - predict
        - detectors.${key}.search
      outs:
        - data/predictions/${key}.parquet
        - data/timelines/${key}.parquet

  evaluate:
    foreach: ${detectors}
    do:
      cmd: python stages/evaluate.py ${key}
      deps:
        - data/frames/index.parquet
        - data/labels.parquet
        - data/split.parquet
        - data/weights/${key}.safetensors
        - data/predictions/${key}.parquet
        - data/timelines/${key}.parquet
        - stages/evaluate.py
        - src/dronesift/boxes.py
        - src/dronesift/common
        - src/dronesift/project/params.py
        - src/dronesift/project/stage.py
        - src/dronesift/video
        - src/dronesift/motion/flow.py
        - src/dronesift/dataset/discovery.py
        - src/dronesift/dataset/shards.py
        - src/dronesift/dataset/extraction.py
        - src/dronesift/motion/psnr_gate.py
        - src/dronesift/motion/tracker.py
        - src/dronesift/motion/flights.py
        - src/dronesift/dataset/split.py
        - src/dronesift/models/card.py
        - src/dronesift/evaluation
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
      - data/flow
      - data/labels.parquet
      - data/split.parquet
      - data/predictions
      - data/evaluation
      - stages/report.py
      - src/dronesift/boxes.py
      - src/dronesift/common
      - src/dronesift/project/params.py
      - src/dronesift/project/stage.py
      - src/dronesift/video
      - src/dronesift/motion/flow.py
      - src/dronesift/dataset/discovery.py
      - src/dronesift/dataset/shards.py
      - src/dronesift/dataset/extraction.py
      - src/dronesift/dataset/split.py
      - src/dronesift/motion/psnr_gate.py
      - src/dronesift/motion/tracker.py
      - src/dronesift/motion/flights.py
      - src/dronesift/evaluation
      - src/dronesift/report
    params: [detectors]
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
