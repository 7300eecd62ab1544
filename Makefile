# Each target installs what it needs (see tools/install-deps) and builds below build/. Underneath is plain CMake.

.PHONY: all install deb portable demo test test-build test-sites lint sanitize sanitize-build fuzz bench bench-build bench-ofi clean
.NOTPARALLEL:

PREFIX ?= $(HOME)/.local
PYTEST_ARGS ?=
BENCH_ARGS ?=
FUZZ_SECONDS ?= 20

# Debian's Python, because that is the one that sees Debian's pytest.
# It finds the options of conftest.py only when the folder is named.
pytest = /usr/bin/python3 -m pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS)
e2e = tests/e2e --ignore tests/e2e/sites
ctest = ctest --output-on-failure --no-tests=error --parallel 2 --timeout 600

# These let checkouts in different folders share ccache's results.
export CCACHE_BASEDIR = $(CURDIR)
export CCACHE_NOHASHDIR = 1
# conda-forge's mpicc would ask for conda-forge's compiler.
export MPICH_CC = gcc
export OMPI_CC = gcc

mpicc.openmpi = mpicc.openmpi
mpicc.mpich = mpicc.mpich
mpicc.conda-mpich = $(shell tools/install-deps --prefix-of mpich)/bin/mpicc
mpicc.openmpi5 = $(shell tools/install-deps --prefix-of openmpi5)/bin/mpicc
mpicc.mpich5 = $(shell tools/install-deps --prefix-of mpich5)/bin/mpicc
mpicc.mvapich = $(shell tools/install-deps --prefix-of mvapich)/bin/mpicc
mpicc.mpi-abi = $(mpicc.mpich5)_abi

release = -DCMAKE_BUILD_TYPE=Release
# Tests spend their time in MPI_Init, so optimising would only make the build longer.
checked = -DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=ON -DDUCTILE_WERROR=ON -DCMAKE_CXX_FLAGS=-g1 \
          -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=gold
sanitizers = -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
sanitized = $(checked) -DCMAKE_C_FLAGS='$(sanitizers)' -DCMAKE_CXX_FLAGS='$(sanitizers)'
fuzzed = -DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=ON -DDUCTILE_FUZZ_SECONDS=$(FUZZ_SECONDS) -DCMAKE_CXX_COMPILER=clang++ \
         -DCMAKE_CXX_FLAGS='-O1 $(sanitizers) -fsanitize=fuzzer-no-link'

# $(call configure,ROOT,MPI,OPTIONS) sets up ROOT/MPI. The command links no MPI, so it is built only once.
configure = cmake -S . -B $1/$2 -G Ninja --log-level=WARNING -DMPI_C_COMPILER=$(mpicc.$2) $3 \
            -DDUCTILE_BUILD_COMMAND=$(if $(filter openmpi,$2),ON,OFF) \
            -DCMAKE_{C,CXX}_COMPILER_LAUNCHER="$$(command -v ccache)" >/dev/null
# $(call build,ROOT,MPI,OPTIONS[,TARGET])
build = @echo "Building $1/$2"; $(call configure,$1,$2,$3) && ninja -C $1/$2 -j "$$(nproc)" $4
SHELL = /bin/bash

all:
	@tools/install-deps build
	$(call build,build/release,openmpi,$(release) -DBUILD_TESTING=OFF)

install: all
	cmake --install build/release/openmpi --prefix "$(PREFIX)"

deb: all
	@tools/install-deps deb
	cpack --config build/release/openmpi/CPackConfig.cmake -B build

portable:
	@tools/install-deps portable
	tools/make-portable "$$(tools/install-deps --prefix-of portable)" build/portable

demo: all
	@cmake --install build/release/openmpi --prefix build/demo/prefix >/dev/null
	@cmake -S examples -B build/demo/examples -G Ninja $(release) -DMPI_C_COMPILER=$(mpicc.openmpi) \
	    -DCMAKE_PREFIX_PATH="$(CURDIR)/build/demo/prefix" >/dev/null
	@ninja -C build/demo/examples heat plain_heat
	@PATH="$(CURDIR)/build/demo/prefix/bin:$$PATH" examples/demo.sh build/demo/examples

test-build:
	@tools/install-deps test
	$(call build,build,openmpi,$(checked))
	$(call build,build,mpich,$(checked))
	@[[ ! -x $(mpicc.conda-mpich) ]] || $(MAKE) --no-print-directory build/conda-mpich

.PHONY: build/conda-mpich
build/conda-mpich:
	$(call build,build,conda-mpich,$(checked))

test: test-build
	$(ctest) --test-dir build/openmpi
	$(pytest) $(e2e)

# Of these, only what their tests run is built. Intel MPI comes without headers, and runs the programs of others.
further_builds = build/openmpi5 build/mpich5 build/mvapich build/mpi-abi
further_targets = ductile_probe worker habits kept_handles members layouts layouts_c saved fragile pipeline plain \
                  summing_input large_messages spawner partner ports sessions plain_sessions contacts heat plain_heat
.PHONY: $(further_builds)
$(further_builds): build/%:
	@[[ -x $(mpicc.$*) ]] || tools/install-deps sites
	$(call build,build,$*,$(checked) -DDUCTILE_FORTRAN=OFF,$(further_targets))

test-sites: test-build
	@tools/install-deps sites
	@[[ ! -x $(mpicc.openmpi5) ]] || $(MAKE) --no-print-directory $(further_builds)
	$(pytest) $(e2e) -m core --further-mpis
	$(pytest) tests/e2e/sites

lint:
	@tools/install-deps lint
	@$(call configure,build,openmpi,$(checked))
	tools/lint

sanitize-build:
	@tools/install-deps test
	$(call build,build/sanitize,openmpi,$(sanitized))

# The MPI libraries leak by themselves, so only the unit tests are checked for leaks.
sanitize: sanitize-build
	$(ctest) --test-dir build/sanitize/openmpi
	ASAN_OPTIONS=detect_leaks=0 $(pytest) $(e2e) --build-root build/sanitize --mpi openmpi -m core

fuzz:
	@tools/install-deps fuzz
	$(call build,build/fuzz,openmpi,$(fuzzed),fuzzers)
	ctest --test-dir build/fuzz/openmpi --tests-regex '^fuzz' --no-tests=error --verbose

bench-build:
	@tools/install-deps bench
	$(call build,build/release,openmpi,$(release) -DBUILD_TESTING=ON,benchmarks)
	$(call build,build/release,mpich,$(release) -DBUILD_TESTING=ON,benchmarks)

# Builds for conda-forge's MPICH, after which the benchmarks run on that too.
bench-ofi:
	@tools/install-deps test
	$(call build,build/release,conda-mpich,$(release) -DBUILD_TESTING=ON,benchmarks)

bench: bench-build
	bench/run $(BENCH_ARGS)

clean:
	rm -rf build
