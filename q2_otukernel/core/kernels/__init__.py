"""String kernels between sequences, and through them between samples."""
