"""Work that goes beyond one fit: many groups, choosing among models, choosing eps, and files."""
