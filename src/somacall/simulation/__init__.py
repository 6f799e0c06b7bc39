"""A seeded simulator of tumors and their reads. `run.simulate` takes a `settings.Simulation`."""
