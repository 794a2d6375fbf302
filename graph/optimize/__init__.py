"""The graph that learns rules from labels."""
