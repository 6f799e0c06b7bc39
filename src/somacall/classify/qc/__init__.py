"""Whether a result is fit to report. Each module checks one subject, and `run` gathers their findings."""
