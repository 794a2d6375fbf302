"""Documents, schemas, rules, grounding and scoring. Imports no ML library."""
