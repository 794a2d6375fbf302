"""The LangGraph state machines: optimize and extract."""
