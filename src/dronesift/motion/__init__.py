"""What moves in a picture: optical flow, and the rule that gates a detector."""
