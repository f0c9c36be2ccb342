"""The colours and lines that all the plots share."""

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREY = "#7f7f7f"
LINES = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
"""Okabe and Ito's colours, which people with any common colour blindness can tell apart."""
DASHES = ("-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
"""Lines differ in print without colour too."""
MARKERS = "osD^vP"
"""And so do points."""
NARROW = 5
"""Below so many inches, there is room for fewer ticks and legend entries."""
