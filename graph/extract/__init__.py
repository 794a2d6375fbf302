"""The graph that finds events and fills in their arguments, and the jobs that run it."""
