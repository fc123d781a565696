"""The class names that mean something to dronesift. All others are the user's own."""

TARGET = "drone"  # the class that alarms, the headline metrics and the gates are about
IGNORE = "ignore"  # map a class to this to neither reward nor punish what is found there
UNKNOWN = "unknown"  # an event's label: something flies there, and a drone cannot be ruled out
CLUTTER = "clutter"  # the track classifier's name for what does not fly. It raises no event
ALARMS = TARGET, UNKNOWN
NOTHING = "nothing"  # a verdict: it does not fly
RENDERED_CLASSES = "airplane", "bird", TARGET, "helicopter"  # what the simulator can draw
