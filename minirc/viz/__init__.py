"""Pictures and pages. Only these modules import matplotlib."""
