"""Somatic small-variant calling for Nanopore, HiFi and Illumina reads."""

import os

__version__ = "0.2.0"

# ONNX Runtime's wheels report their use to Microsoft. Only this, set before it loads, stops all of that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
