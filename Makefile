BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint chaos servers bench redis kafka

demo: .venv/base
	@scripts/require.sh redis || echo "Going on without Redis."
	@$(BIN)/pagetrail demo

test: lint redis kafka
	$(BIN)/pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The same SEED gives the same traffic and the same plan of faults, though not the same timing.
chaos: .venv/dev redis kafka
	$(BIN)/python -m chaos $(if $(SEED),--seed $(SEED))

servers: .venv/base redis kafka
	@$(BIN)/python -m scripts.servers

# DATA is a folder with oulad-fff.csv.gz. Without it only the synthetic site is used. ONLY names parts to run.
bench: .venv/bench redis kafka
	$(if $(filter reading,$(ONLY)),@scripts/require.sh goaccess)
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

.venv/dev .venv/bench: .venv/base
	$(PIP) --editable ".[$(@F)]"
	@touch $@
