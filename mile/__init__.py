"""MILE: the small trained extractor."""
