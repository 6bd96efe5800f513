# One row of standalone source, against the engine and against plain matmul code.
ROOT = ../..
OUT = $(ROOT)/build/bench-standalone
TENSORBRIDGE = node $(ROOT)/bin/tensorbridge.js
ON_ONE_CORE = taskset -c $$(taskset -cp $$$$ | sed 's/.*[ ,-]//')

.PHONY: run program
run: program
	@$(ON_ONE_CORE) $(OUT)/rows $(OUT)/net.tbm $(OUT)/weights.bin

program: $(OUT)/model.onnx
	@$(TENSORBRIDGE) compile $< -o $(OUT)/net.tbm >/dev/null
	@$(TENSORBRIDGE) generate $(OUT)/net.tbm --name plan --out $(OUT) >/dev/null
	@$(TENSORBRIDGE) generate $(OUT)/net.tbm --name inline --out $(OUT) --standalone >/dev/null
	@flags=$$($(TENSORBRIDGE) flags --fc gfortran) && cd $(OUT) && gfortran -O3 -march=native -std=f2018 \
	  plan_mod.f90 inline_mod.f90 ../../bench/soak/measure.f90 ../../bench/standalone/rows.f90 -o rows $$flags

$(OUT)/model.onnx: make_net.py
	@mkdir -p $(OUT) && $(ROOT)/.deps/python/bin/python make_net.py $(OUT)
