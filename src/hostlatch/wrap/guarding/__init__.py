"""The parts of the guard: the filter, the stand-in for `accept`, and who is admitted."""
