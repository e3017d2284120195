"""Algorithms on arrays. Nothing here imports QIIME 2, biom or scikit-bio."""
