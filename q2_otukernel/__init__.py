"""OTUs, taxonomy, string kernels, MMD tests and trait models for QIIME 2."""

__version__ = "0.3.0"
