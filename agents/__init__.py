"""What talks to an LLM: the backends, the extractor and the rule writer."""
