# Everything that these tasks install goes into node_modules and .deps, which git ignores.
export PATH := $(PATH):$(CURDIR)/.deps/tools/bin
TENSORBRIDGE = node bin/tensorbridge.js

.PHONY: generated build demo test gpu-check lint bench soak clean test-tools wheel conda other-systems

build: node_modules/.package-lock.json
	node_modules/.bin/tsc
	node packaging/bundle.mjs

demo: build
	$(TENSORBRIDGE) setup tensorflow
	$(MAKE) -C examples-fortran demo

test: test-tools
	node_modules/.bin/vitest run

# The device tests on a real GPU, and its times. DEVICE=opencl is for other makers' GPUs.
DEVICE ?= cuda
gpu-check: test-tools
	DEVICE=$(DEVICE) node_modules/.bin/vitest run test/conformance -t "on a device"
	DEVICE=$(DEVICE) node_modules/.bin/vitest run test/device --no-file-parallelism

# Builds for Windows and tests under Wine, and links for macOS.
other-systems: build
	scripts/other-systems

# The lists of operators, in C and in the manual.
generated: build
	node_modules/.bin/vitest run test/docs/generated --update

lint: test-tools
	scripts/lint

bench: test-tools
	$(MAKE) -C bench

soak: test-tools
	$(MAKE) -C bench/soak

wheel:
	packaging/make-wheel build/packages

conda:
	packaging/make-conda build/packages

clean:
	rm -rf build dist

test-tools: build
	scripts/install-test-tools

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts
