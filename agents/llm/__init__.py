"""LLM backends, and the client that adds caching, retries and a budget to all of them."""
