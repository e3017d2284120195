# QIIME 2 2026.10 and all that q2-otukernel needs. See docs/installing.md.
# This file has not been solved.
channels:
  - https://packages.qiime2.org/qiime2/2026.10/qiime2/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-qiime2
  # The build that needs neither CUDA nor another BLAS than QIIME 2's.
  - pytorch=*=cpu_generic*
  - gpytorch<1.16
  - numba<0.69
  - tqdm
  - pip
