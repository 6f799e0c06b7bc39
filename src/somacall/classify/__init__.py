"""The chain of decisions from evidence to calls, and the files that are written from it."""
