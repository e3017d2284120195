"""Every pair of sequences within a cutoff, found without an all-pairs matrix."""
