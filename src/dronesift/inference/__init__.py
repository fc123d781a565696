"""Running a model over a video, frame by frame."""
