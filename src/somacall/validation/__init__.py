"""Validating an assay: a dilution series of spike-ins in a sample without a tumor. See `run.validate`."""
