# The processor time to compile a generated module, and standalone source, at two sizes. FC is the compiler.
SHELL = bash
FC = gfortran
ROOT = $(abspath ../..)
OUT = $(ROOT)/build/bench-builds
TENSORBRIDGE = node $(ROOT)/bin/tensorbridge.js

.PHONY: run
run: $(OUT)/layers-100.onnx
	@cd $(OUT) && flags=$$($(TENSORBRIDGE) flags --plans-only --cflags --fc $(FC)) && \
	for net in inputs-100 inputs-1000 layers-10 layers-100; do \
	  if [[ $$net == layers* ]]; then kind=--standalone level='-O3 -march=native'; else kind= level=-O2; fi; \
	  $(TENSORBRIDGE) generate $$net.onnx --name net $$kind >/dev/null || exit; \
	  TIMEFORMAT="$$net: %1U s"; time $(FC) $$level -c net_mod.f90 $$flags || exit; \
	done

$(OUT)/layers-100.onnx: make_nets.py
	@mkdir -p $(OUT) && $(ROOT)/.deps/python/bin/python make_nets.py $(OUT)
