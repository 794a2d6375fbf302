"""The graph that fills in the arguments of given events."""
