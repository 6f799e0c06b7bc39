"""One patient's page, made from the result files."""
