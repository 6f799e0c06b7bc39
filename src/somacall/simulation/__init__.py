"""Tumors with known truth, from a seed.

| Entry | Makes | By way of |
| `run.simulate` | Made-up reads | genome, genes, person, fragments, sites, sequencer; errors by profile |
| `fitting.profile_of` | An error profile of real reads | observation, recurrence |
| `synthesize.synthesize` | Spike-ins in real reads | spiking, editing, edited_reads |
| `thinning.thin` | A person's own alleles, made rare | counted_germline, reverting, edited_reads |
| `mixture.mix` | Two people's reads as one tumor | real_reads |
"""
