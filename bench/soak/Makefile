# Staging speed, peak memory and leaks. docs/performance.md explains the figures.
ROOT = ../..
OUT = $(ROOT)/build/soak
MODELS = $(ROOT)/test/fixtures
TENSORBRIDGE = node $(ROOT)/bin/tensorbridge.js
ON_ONE_CORE = taskset -c $$(taskset -cp $$$$ | sed 's/.*[ ,-]//')
PROGRAMS = staging row_sum doubling leaks entries

.PHONY: all programs $(PROGRAMS)
.NOTPARALLEL:
all: $(PROGRAMS)

programs:
	$(TENSORBRIDGE) generate $(MODELS)/tensorflow/corner --name grid --out $(OUT) >/dev/null
	$(TENSORBRIDGE) generate $(MODELS)/tensorflow/corner --name same --axes same --out $(OUT) >/dev/null
	$(TENSORBRIDGE) generate $(MODELS)/twin/saved_model --name twin --out $(OUT) >/dev/null
	$(TENSORBRIDGE) compile $(MODELS)/twin/saved_model -o $(OUT)/twin.tbm >/dev/null
	$(TENSORBRIDGE) compile $(ROOT)/examples-fortran/models/lorenz96 -o $(OUT)/rich.tbm --derivatives --trainable >/dev/null
	$(TENSORBRIDGE) generate $(OUT)/rich.tbm --name rich --out $(OUT) --derivatives --trainable --guards \
	  --split x=a,b:7 --rename forcing=y >/dev/null
	flags=$$($(TENSORBRIDGE) flags --fc gfortran) && cd $(OUT) && for program in $(PROGRAMS); do \
	  gfortran -O3 -std=f2018 -Wall -Werror grid_mod.f90 same_mod.f90 twin_mod.f90 rich_mod.f90 ../../bench/soak/measure.f90 \
	    ../../bench/soak/$$program.f90 -o $$program $$flags || exit; done

staging: programs
	@$(ON_ONE_CORE) $(OUT)/staging $(MODELS)/tensorflow/corner

row_sum: programs
	@$(ON_ONE_CORE) $(OUT)/row_sum $(MODELS)/tensorflow/row_sum

doubling: programs
	@tensorflow=$$($(TENSORBRIDGE) setup tensorflow | sed 's/^TensorFlow *//') && folder=$$(dirname "$$tensorflow") && \
	  $(CC) -std=c11 -O3 -Wall -Werror plain_doubling.c -o $(OUT)/plain_doubling -I"$$folder/../include" \
	    -I"$$folder/include" "$$tensorflow" -Wl,-rpath,"$$folder" -Wl,--allow-shlib-undefined
	@for round in 1 2 3; do \
	  plain=$$(TF_CPP_MIN_LOG_LEVEL=3 $(ON_ONE_CORE) $(OUT)/plain_doubling $(MODELS)/tensorflow/doubler) && \
	  $(ON_ONE_CORE) $(OUT)/doubling $(MODELS)/tensorflow/doubler $$plain || exit; done

leaks: programs
	@for model in $(OUT)/twin.tbm $(addprefix $(MODELS)/twin/,saved_model model.pt model.onnx model.tflite); do \
	  $(ON_ONE_CORE) $(OUT)/leaks $$model || exit; done

entries: programs
	@$(ON_ONE_CORE) $(OUT)/entries $(OUT)/rich.tbm
