"""`dronesift watch`: live cameras, and an alert while the drone is still in the air."""
