# Development on Debian 12. In a QIIME 2 environment of your own: pip install .

FRAMEWORK = qiime q2-types q2cli q2templates python3-venv libopenblas0-pthread
ORACLES = q2-taxa mothur vsearch swarm sumaclust r-cran-vegan chromium git
PEERS = $(ORACLES) q2-feature-classifier r-bioc-dada2 time vsearch-examples
TORCH = torch==2.13.0
TOOLS = pytest edlib build
DEBIAN_SITE = /usr/lib/python3/dist-packages
CURRENT_SITE = .venv-current/lib/python3.11/site-packages

.PHONY: demo env env-current oracles test test-current test-bounds test-galaxy test-slurm lint bench docs

demo: env
	.venv/bin/python scripts/demo.py $(if $(STUDY),--study "$(STUDY)") \
		$(if $(GROUP_COLUMN),--group-column "$(GROUP_COLUMN)") \
		$(if $(TRAIT_COLUMN),--trait-column "$(TRAIT_COLUMN)") \
		$(if $(SUBJECT_COLUMN),--subject-column "$(SUBJECT_COLUMN)") \
		$(if $(REFERENCE),--reference "$(REFERENCE)")

env: .venv/ready
env-current: .venv-current/ready

# Debian's compiled packages need its numpy and scipy. The numba is the oldest that
# QIIME 2's releases pin.
.venv/ready: Makefile setup.py scripts/qiime
	scripts/apt-install $(FRAMEWORK)
	/usr/bin/python3 -m venv --system-site-packages .venv
	.venv/bin/pip install -q numpy==1.24.2 scipy==1.10.1 scikit-learn==1.2.1 numba==0.59.1 \
		$(TORCH) $(TOOLS) ruff==0.17.8 mypy==2.5.0 -e .
	cp scripts/qiime .venv/bin/qiime
	touch $@

# The current q2-types and q2cli are not on PyPI, so Debian's stand in for them,
# with q2cli taught the one parameter type that it lacks.
.venv-current/ready: Makefile setup.py scripts/qiime scripts/qiime2_alias.py
	scripts/apt-install $(FRAMEWORK)
	/usr/bin/python3 -m venv .venv-current
	.venv-current/bin/pip install -q 'rachis==2026.4.*' 'numpy>=2' 'pandas>=2,<3' \
		'click<8.2' 'setuptools<81' ijson $(TORCH) $(TOOLS) -e .
	cp -rL $(DEBIAN_SITE)/q2_types* $(DEBIAN_SITE)/q2cli* scripts/qiime2_alias.py $(CURRENT_SITE)
	sed -i "s/'Int': 'INTEGER',/& 'Threads': 'NTHREADS',/" $(CURRENT_SITE)/q2cli/core/state.py
	echo 'import qiime2_alias' > $(CURRENT_SITE)/qiime2_alias.pth
	cp scripts/qiime .venv-current/bin/qiime
	touch $@

oracles:
	scripts/apt-install $(ORACLES)

test: env oracles
	.venv/bin/python -m pytest -q

test-current: env-current oracles
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-current/numba .venv-current/bin/python -m pytest -q

test-bounds: env oracles
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv/numba-bounds \
		.venv/bin/python -m pytest -q --ignore=tests/whole

# These start real servers, where only loopback can be reached and no process outlives the
# test. QIIME_ENV names an environment with the plugin, pytest and, for Galaxy, q2galaxy.
# Slurm needs root.
QIIME_ENV ?= .venv-current
GALAXY_ENV ?= .venv-galaxy
ISOLATED = unshare --net --pid --fork --kill-child --mount-proc

test-galaxy:
	@$(QIIME_ENV)/bin/python -c 'import q2galaxy' || { \
		echo "Set QIIME_ENV to an environment with the plugin, pytest and q2galaxy:" \
			"$(QIIME_ENV) cannot import q2galaxy. See docs/galaxy.md." >&2; exit 1; }
	$(if $(filter .venv-%,$(GALAXY_ENV)),$(MAKE) $(GALAXY_ENV)/ready)
	scripts/apt-install iproute2
	GALAXY_ENV=$(abspath $(GALAXY_ENV)) $(ISOLATED) --map-root-user \
		$(QIIME_ENV)/bin/python -m pytest -q tests/servers/test_galaxy.py

test-slurm: $(filter .venv-%,$(QIIME_ENV)/ready)
	scripts/apt-install iproute2 slurm-wlm munge
	$(ISOLATED) $(QIIME_ENV)/bin/python -m pytest -q tests/servers/test_slurm.py

.venv-galaxy/ready:
	/usr/bin/python3 -m venv .venv-galaxy
	.venv-galaxy/bin/pip install -q $(patsubst %,galaxy-%==26.1.2,web-apps app web-client config)
	touch $@

lint: env
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: env env-current
	scripts/apt-install $(PEERS)
	.venv/bin/qiime dev refresh-cache
	.venv/bin/python -m benchmarks $(SUITES)

docs: env
	.venv/bin/python scripts/write_reference.py
