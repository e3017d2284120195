"""OTUs, and the close pairs of sequences that they are made from."""
