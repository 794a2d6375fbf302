"""Rolecall beside LangExtract and DSPy, on one model, server, set of labels and scorer."""
