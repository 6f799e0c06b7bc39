"""Whole alleles: rebuilding the local sequence where an aligner left a change clipped or in pieces.

`seeds` finds the reads to start from, `consensus` gives their sequence and `differences` its changes. In `choice`
every read picks one of the resulting haplotypes, `joining` settles which changes are one allele, and `rewriting`
puts that allele into the reads' events, where counts and features find it. `run` chains these.
"""
