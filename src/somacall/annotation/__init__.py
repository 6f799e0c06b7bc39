"""What the calls mean for genes: proteins, coding burden, microsatellites and copy number."""
