# From a clone: conda env create -n q2-otukernel -f environment-files/<this file>
# This file has not been solved: the project's test machines cannot reach its first channel.
channels:
  - https://packages.qiime2.org/qiime2/2026.10/qiime2/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-qiime2
  - pytorch-cpu
  - gpytorch
  - numba
  - threadpoolctl
  - tqdm
  - pip
  - pip:
      # conda runs pip in this file's folder. For the QIIME 2 Library, this line
      # becomes q2-otukernel@git+<the repository's public address>.
      - ..
