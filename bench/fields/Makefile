# A call on fields against the loops that it replaces. docs/performance.md gives the figures.
ROOT = ../..
OUT = $(ROOT)/build/bench-fields
TENSORBRIDGE = node $(ROOT)/bin/tensorbridge.js
ON_ONE_CORE = taskset -c $$(taskset -cp $$$$ | sed 's/.*[ ,-]//')
FIELDS = --grid 3 --guards --split x=T,p,Y:9 --split y=wdot:9,heat

.PHONY: run program
run: program
	@$(ON_ONE_CORE) $(OUT)/fields $(OUT)/net.tbm
	@for levels in 64 640; do $(OUT)/fields $(OUT)/net.tbm $$levels || exit; done

program: $(OUT)/model.onnx
	@$(TENSORBRIDGE) compile $< -o $(OUT)/net.tbm >/dev/null
	@$(TENSORBRIDGE) generate $(OUT)/net.tbm --name plain --out $(OUT) >/dev/null
	@$(TENSORBRIDGE) generate $(OUT)/net.tbm --name chem --out $(OUT) $(FIELDS) >/dev/null
	@$(TENSORBRIDGE) generate $(OUT)/net.tbm --name same --out $(OUT) $(FIELDS) --axes same >/dev/null
	@flags=$$($(TENSORBRIDGE) flags --fc gfortran) && cd $(OUT) && gfortran -O3 -std=f2018 -Wall -Werror \
	  plain_mod.f90 chem_mod.f90 same_mod.f90 ../../bench/soak/measure.f90 ../../bench/fields/fields.f90 -o fields $$flags

$(OUT)/model.onnx: make_net.py
	@mkdir -p $(OUT) && $(ROOT)/.deps/python/bin/python make_net.py $(OUT)
