"""From close pairs to OTUs."""
