"""Package q2-otukernel. QIIME 2 and q2-types come with the user's distribution."""

import runpy

from setuptools import find_packages, setup

setup(
    name="q2-otukernel",
    version=runpy.run_path("q2_otukernel/__init__.py")["__version__"],
    description="OTUs, taxonomy, string kernels, MMD and trait models for QIIME 2",
    license="BSD-3-Clause",
    python_requires=">=3.10",
    packages=find_packages(include=["q2_otukernel", "q2_otukernel.*"]),
    package_data={
        "q2_otukernel": ["citations.bib", "example/*", "common/page.html", "common/page.js"]
    },
    # QIIME 2 on Python 3.10 loads no plugin while one of these is unmet, so a bound needs
    # a reason. Each must admit what every release pins: tests/whole/release-pins.tsv.
    install_requires=[
        "gpytorch>=1.11,<1.16",  # 1.16 brings numpy 2, which stops Debian's QIIME 2
        "jinja2>=3.0",
        "joblib>=1.2",
        "matplotlib>=3.6",
        "numba>=0.59.1,<0.69",  # core/compiler/ and core/lanes.py use its private parts
        "numpy>=1.24",
        "pandas>=1.5",
        "psutil>=5.9",
        "scikit-bio>=0.5.8",
        "scikit-learn>=1.2",
        "scipy>=1.10",
        "threadpoolctl>=3.1",
        "tqdm>=4.64",
        # QIIME 2 on Python 3.10 imports pkg_resources, which later setuptools drop. Later
        # releases of torch, which gpytorch brings, would replace the pinned setuptools.
        "setuptools<81; python_version == '3.10'",
        "torch<2.13; python_version == '3.10'",
        # Only Debian 12's QIIME 2 is on Python 3.11. Its coverage stops numba's import.
        "coverage>=7.6.1; python_version == '3.11'",
    ],
    entry_points={"qiime2.plugins": ["q2-otukernel=q2_otukernel.plugin_setup:plugin"]},
    zip_safe=False,
)
