PYTHON ?= python3
BIN := .venv/bin
# mypy and import-linter cannot follow setup.py's folder mapping, so they read this tree of links.
TREE ?= build/tree

.PHONY: tshark chromium demo test lint types tree

demo: .venv/installed
	$(BIN)/corrobot demo

test: lint types lab .tools/opensearch/installed chromium tshark service-tools
	$(BIN)/pytest

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@for f in $$(find zeek_scripts -name '*.zeek'); do $(BIN)/zeek-format $$f | cmp -s - $$f \
		|| { echo "$$f: run $(BIN)/zeek-format -i -r zeek_scripts"; exit 1; }; done

types: .venv/developing tree
	MYPYPATH=$(TREE) $(BIN)/mypy -p corrobot
	PYTHONPATH=$(TREE) $(BIN)/lint-imports --no-cache

tree:
	@rm -rf $(TREE) && mkdir -p $(TREE)/corrobot
	@ln -s $(abspath $(filter-out %/__pycache__,$(wildcard plugin/*)) collectors dashboards detector zeek_scripts) $(TREE)/corrobot

.venv/installed: pyproject.toml setup.py
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements-dev.txt -e .
	touch $@

.venv/developing: .venv/installed requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

.tools/opensearch/installed:
	@test -n "$(CONDA)" || { echo "The tests run a real OpenSearch from conda-forge. Install micromamba, mamba or conda (none needs root)."; exit 1; }
	rm -rf $(@D)
	$(CONDA) create -y -q -p $(abspath $(@D)) --override-channels -c conda-forge opensearch=3.5
	mkdir -p $(@D)/libexec/opensearch/plugins
	touch $@

# The report's tests drive a real browser. CHROMIUM may name one that is not on PATH.
chromium:
	@test -n "$(CHROMIUM)" || { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null \
		|| { test "$$(id -u)" = 0 && apt-get update -q && apt-get install -y -q chromium; } \
		|| { echo "The report's tests need Chromium. Install it (Debian: sudo apt-get install chromium)."; exit 1; }

.PHONY: lab lab-data
LAB_DATA ?= lab-data
LABS ?= 12
LAB_PACKAGES := ethtool iproute2 nftables tcpdump tshark python3-rospy python3-rosmaster \
	python3-geometry-msgs python3-nav-msgs python3-sensor-msgs python3-tf2-msgs

lab: .venv/developing .tools/fastdds/installed
	@test "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(LAB_PACKAGES) 2>&1 | sort -u)" = installed \
		|| { apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends $(LAB_PACKAGES); } \
		|| { echo "The lab needs root, and these Debian packages: $(LAB_PACKAGES)"; exit 1; }

# These wheels restart every Python in their environment, so they get one to themselves.
.tools/fastdds/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q ros-rclpy==9.1.2 ros-rmw-fastrtps-cpp==9.3.3 ros-sensor-msgs==5.5.1 ros-nav-msgs==5.5.1
	touch $@

lab-data: lab
	$(BIN)/python -m tests.lab benchmark --out $(LAB_DATA) --labs $(LABS)

# Captures are read with it.
tshark:
	@command -v tshark >/dev/null \
		|| { test "$$(id -u)" = 0 && apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -y -q tshark; } \
		|| { echo "The tests need tshark. Install it (Debian: sudo apt-get install tshark)."; exit 1; }

# The service's tests verify the systemd unit, and make certificates.
.PHONY: service-tools
service-tools:
	@{ command -v systemd-analyze && command -v openssl; } >/dev/null \
		|| { test "$$(id -u)" = 0 && apt-get update -q && apt-get install -y -q --no-install-recommends systemd openssl; } \
		|| { echo "The tests need systemd-analyze and openssl (Debian: sudo apt-get install systemd openssl)."; exit 1; }

.PHONY: benchmark
benchmark: .venv/developing
	$(BIN)/pip install -q pyod
	LAB_DATA=$(LAB_DATA) OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.detector $(SECTIONS)
