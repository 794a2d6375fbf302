"""What agents may call, as LangChain tools."""
