"""The detector, which finds events with no LLM by comparing text with the labels."""
