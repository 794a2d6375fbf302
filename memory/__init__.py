"""The SQLite record of a project, and the ChromaDB index built from it."""
