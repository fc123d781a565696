"""Following objects through a video, in seconds, whatever detector found them."""
