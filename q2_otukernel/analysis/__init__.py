"""core-analysis, which alone may use every topic."""
