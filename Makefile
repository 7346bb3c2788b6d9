WORKBOOK ?= imdb
BIN      := .venv/bin
READY    := .venv/.installed
SPARK    := .venv/.installed-spark
INSTALLER ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check
# pip's scripts do not start from a path with a quote in it.
ASSAY    := $(BIN)/python -m assay

# Unless PYTHON is given, it is the first of these that Assay supports and that can make a virtual environment.
PYTHONS := $(BIN)/python python3 python3.13 python3.12 python3.11 python3.14 python
FITS    := -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null
PYTHON  ?= $(shell for name in $(PYTHONS); do $$name $(FITS) && echo $$name && break; done)

# The shell reads these from the environment, so spaces and quotes in a path stay text.
export WORKBOOK SOURCE OUT
PLACE = "$$WORKBOOK" $(if $(OUT),--out "$$OUT")

.PHONY: help setup setup-spark all graph lab test test-slow lint refresh bench lock

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/  make \1|\2/p' Makefile | awk -F'|' '{printf "%-18s%s\n", $$1, $$2}'

setup: $(READY) ## Create .venv with the pinned packages

$(READY): requirements.txt pyproject.toml
	@$(or $(PYTHON),false) $(FITS) || { echo "Assay needs Python 3.11 to 3.14, with its venv module (on Debian, \
	python3-venv). Put one on the PATH, or name it: make PYTHON=/path/to/python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(INSTALLER) -r requirements.txt
	$(INSTALLER) --no-deps --editable .
	@touch $@

setup-spark: $(SPARK) ## Add pyspark (478 MB) to .venv, for assay spark

$(SPARK): requirements-spark.txt | $(READY)
	$(INSTALLER) -r requirements-spark.txt
	@touch $@

all: $(READY) ## Run a workbook: [WORKBOOK=imdb] [SOURCE=sample|download|FOLDER|URL] [OUT=FOLDER] [ARGS=...]
	@$(ASSAY) run $(PLACE) $(if $(SOURCE),--source "$$SOURCE") $(ARGS)

graph: $(READY) $(if $(SOURCE),all) ## Build a graph from gold: [WORKBOOK=imdb] [OUT=FOLDER] [ARGS=...]
	@$(ASSAY) run $(PLACE) --only graph $(ARGS)

lab: $(READY) ## Open JupyterLab on explore.ipynb: [WORKBOOK=imdb] [OUT=FOLDER] [ARGS=...]
	@$(ASSAY) lab $(PLACE) $(ARGS)

lint: $(READY) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check lib tests bench
	$(BIN)/python -m mypy
	$(BIN)/python -c 'from importlinter.cli import lint_imports_command as lint; lint()' --no-cache --no-logo

test: lint ## Lint, types, pytest, and nbval on every notebook
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: $(READY) $(SPARK) ## The tests that need Chromium, Java, a fresh install, many runs or real data: [SKIP=lengthy]
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup --no-loadscope-reorder -m "slow$(if $(SKIP), and not $(SKIP))"

refresh: $(READY) ## Rewrite a workbook's stored outputs from its sample: [WORKBOOK=imdb]
	@$(ASSAY) refresh "$$WORKBOOK"

bench: $(READY) ## Time the check planner, a small run, the commands, then IMDb against a plain load: [SCALE=0.02]
	@$(BIN)/python bench/planner.py
	@$(BIN)/python bench/small_run.py
	@$(BIN)/python bench/small_run.py --shops 10 --rounds 1
	@$(BIN)/python bench/commands.py
	@$(BIN)/python bench/readers.py
	@$(BIN)/python bench/new.py
	@$(BIN)/python bench/pipeline.py $(if $(SCALE),--scale $(SCALE))

lock: $(READY) ## Pin requirements.txt and requirements-spark.txt from pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --extra graph --extra postgresql --extra s3 --extra xlsx --no-annotate \
		--custom-compile-command "make lock" pyproject.toml -o requirements.txt
	sed -n 's/^spark = \["\(.*\)"\]/\1/p' pyproject.toml | $(BIN)/uv pip compile --quiet --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" - -o requirements-spark.txt
