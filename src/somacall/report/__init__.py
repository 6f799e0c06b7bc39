"""Case pages, MultiQC reports and explanations."""
