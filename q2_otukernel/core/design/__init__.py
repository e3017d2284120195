"""What tests and models both need: subjects, covariates and sample kernels."""
