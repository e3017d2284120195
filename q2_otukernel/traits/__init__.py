"""Models that predict a host trait."""
