"""Pictures of the reads at an allele, for the case page and for `explain`."""
