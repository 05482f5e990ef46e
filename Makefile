BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: demo test programs compile lint chaos fuzz manifests servers bench redis kafka

demo: .venv/base
	@scripts/require.sh redis || echo "Going on without Redis."
	@$(BIN)/pagetrail demo

# Kernels are compiled first, so that the tests' many processes do not each do that.
test:
	@scripts/require.sh python > /dev/null
	@$(MAKE) --no-print-directory -j 2 .venv/dev programs
	@$(MAKE) --no-print-directory -j 2 lint compile
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# One after another, since a package manager runs only once at a time.
programs:
	@scripts/require.sh chromium
	@scripts/require.sh prometheus
	@$(MAKE) --no-print-directory -j 1 redis kafka examples/node/node_modules

examples/node/node_modules: examples/node/package.json
	@scripts/require.sh node
	cd $(@D) && npm install --silent --no-package-lock --no-audit --no-fund
	@touch $@

compile: .venv/base
	$(BIN)/pagetrail demo > /dev/null

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The same SEED gives the same traffic and the same plan of faults, though not the same timing.
chaos: .venv/dev redis kafka
	$(BIN)/python -m chaos $(if $(SEED),--seed $(SEED))

fuzz: .venv/dev .venv/fuzz redis
	$(BIN)/python -m scripts.fuzz_api

# KEDA_CRD is the file of KEDA's ScaledObject definition.
manifests: .venv/dev .cache/kubernetes
	PATH="$(CURDIR)/.cache/kubernetes/bin:$$PATH" $(BIN)/python -m scripts.check_manifests $(KEDA_CRD)

.cache/kubernetes:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge kubernetes-server kubernetes-client etcd docker-compose

servers: .venv/base redis kafka
	@$(BIN)/python -m scripts.servers

# DATA is a folder with the files that docs/accuracy.md names. Without it only the synthetic site is used. ONLY names parts to run.
bench: .venv/bench redis kafka
	$(if $(filter reading,$(ONLY)),@scripts/require.sh goaccess)
	$(if $(filter serving,$(ONLY)),@scripts/require.sh wrk)
	$(if $(filter job,$(ONLY)),@scripts/require.sh chromium)
	$(BIN)/python -m benchmarks $(DATA) $(addprefix --only ,$(ONLY))

redis:
	@scripts/require.sh redis

kafka: .cache/kafka/fetched
	@scripts/require.sh maven

.cache/kafka/fetched: scripts/kafka/pom.xml
	@scripts/require.sh maven
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$(@D)"
	@touch $@

.venv/base: pyproject.toml constraints.txt
	@test -x $(BIN)/pip || { python=$$(scripts/require.sh python) && "$$python" -m venv .venv; }
	$(PIP) --editable .
	@touch $@

.venv/dev .venv/bench .venv/fuzz: .venv/base
	$(PIP) --editable ".[$(@F)]"
	@touch $@
