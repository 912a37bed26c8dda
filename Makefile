# A short front end to Meson; CONTRIBUTING.md explains each target.
# BUILD names the build directory; MESON_FLAGS configures a new one.
BUILD ?= build
MESON_FLAGS ?=
PREFIX ?= /usr/local
# Debian's Python, which is the one that sees Debian's packages.
PYTHON ?= /usr/bin/python3
export SONDE = $(abspath $(BUILD))/sonde

.PHONY: install uninstall deb tarball test-install
.PHONY: all demo test test-sanitized test-threads test-guests test-runtimes fuzz lint format bench clean
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	ninja -C $(BUILD)

$(BUILD)/build.ninja:
	meson setup $(BUILD) $(MESON_FLAGS) || { scripts/packages check build; exit 1; }

packages-%:
	@scripts/packages install build $*

demo: packages-demo all
	@scripts/demo

# The linters for JavaScript, and the viewers that some tests read exports with. Without npm those
# tests skip, and the linting fails.
node_modules: package-lock.json
	@timeout 120 npm ci --silent --ignore-scripts --no-audit --no-fund || \
		{ rm -rf node_modules; echo "npm did not install package.json; going on." >&2; }

# Configuring again finds cmocka, if it was installed after the first time.
test: packages-test node_modules all
	@meson introspect --tests $(BUILD) | grep -q name || \
		{ meson setup --reconfigure $(BUILD) && ninja -C $(BUILD); }
	meson test -C $(BUILD) --print-errorlogs
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 $(ARGS)

# Enough for a report's lines, and it compiles in half the time.
SANITIZED_FLAGS = -Doptimization=1 -Ddebug=false -Dc_args=-g1

test-sanitized:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)-asan \
		MESON_FLAGS='$(MESON_FLAGS) -Db_sanitize=address,undefined $(SANITIZED_FLAGS)'

# Only the binary is built, and only tests in which sonde runs several threads are run.
test-threads: packages-test
	@$(MAKE) --no-print-directory $(BUILD)-tsan/build.ninja BUILD=$(BUILD)-tsan \
		MESON_FLAGS='$(MESON_FLAGS) -Db_sanitize=thread -Dwarning_level=0 $(SANITIZED_FLAGS)'
	ninja -C $(BUILD)-tsan sonde
	meson test -C $(BUILD)-tsan --print-errorlogs record_stack_queue record_stack_tree
	SONDE=$(abspath $(BUILD))-tsan/sonde $(PYTHON) -m pytest --numprocesses 2 \
		$$(grep -v '^#' tests/threaded.txt) $(ARGS)

test-guests: packages-guest all
	$(PYTHON) -m pytest tests/guests $(ARGS)

# RUNTIMES may also be `ends`, a language or releases: see scripts/runtimes.py.
RUNTIMES ?= all

test-runtimes: packages-test all
	@$(PYTHON) -m scripts.runtimes $(RUNTIMES)
	SONDE_RUNTIMES='$(RUNTIMES)' $(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 \
		tests/runtimes $(ARGS)

fuzz: packages-fuzz
	@test -f $(BUILD)-fuzz/build.ninja || \
		CC=clang meson setup $(BUILD)-fuzz -Dfuzz=true $(SANITIZED_FLAGS)
	ninja -C $(BUILD)-fuzz tests/fuzz/fuzz
	PYTHONPATH=tests $(PYTHON) tests/fuzz/run.py $(BUILD)-fuzz/tests/fuzz/fuzz $(ARGS)

lint: packages-lint node_modules all
	@BUILD=$(BUILD) scripts/lint check $(ARGS)

format: packages-lint node_modules
	@scripts/lint format $(ARGS)

bench: packages-bench all
	$(PYTHON) -m bench --build $(BUILD) $(ARGS)

install: all
	@scripts/install install $(BUILD) '$(PREFIX)' '$(DESTDIR)'

uninstall: all
	@scripts/install uninstall $(BUILD) '$(PREFIX)' '$(DESTDIR)'

deb: packages-deb
	@scripts/deb $(BUILD)

tarball: packages-tarball all
	@$(PYTHON) scripts/tarball.py $(BUILD)

# ARGS goes to the `make test` that runs in a fresh root, and ONLY to the pytest that starts it.
test-install: export TEST_ARGS = $(ARGS)
test-install: packages-test packages-test-install deb tarball
	$(PYTHON) -m pytest tests/install $(ONLY)

clean:
	rm -rf $(BUILD)
