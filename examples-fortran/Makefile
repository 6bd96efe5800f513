# Builds and runs one example, as in `make 03-zero-copy`. Run `make demo` in the folder above first.
export PATH := $(PATH):$(CURDIR)/../.deps/tools/bin
TENSORBRIDGE = node ../bin/tensorbridge.js
ifeq ($(origin FC),default)
  FC = gfortran
endif
FFLAGS = -O2
MPIFC = mpif90
MPIRUN = mpirun
RANKS = 2
STEPS = 200
# The days on which 15 stops, and restarts.
STOPS = 29 40
BUILD = ../build/examples
# One with PyTorch. `make test` installs this one.
PYTHON = $(CURDIR)/../.deps/python/bin/python
# `make test` may have installed conda-forge's Open MPI, which otherwise asks for a compiler of its own.
ifneq ($(wildcard ../.deps/tools/bin/mpif90),)
  export OMPI_FC ?= gfortran
endif

MODEL = models/lorenz96
PLAN = $(BUILD)/lorenz96.tbm
DERIVED_PLAN = $(BUILD)/lorenz96-derivatives.tbm
MODULE = $(BUILD)/closure_mod.f90
MPI_MODEL = $(PLAN)
# What is generated is stale when the model or tensorbridge has changed.
INPUTS = $(MODEL)/saved_model.pb $(wildcard ../dist/cli.js)

.PHONY: demo 01-first 02-lorenz96 03-zero-copy 04-halos 05-owned-tensors 06-swap 07-openmp 08-mpi 09-4dvar 10-newton
.PHONY: 11-fields 12-training 13-standalone 14-stochastic 15-physics-scheme 16-ensemble 17-memory

demo: 02-lorenz96

01-first 03-zero-copy 04-halos 05-owned-tensors 13-standalone: %: $(BUILD)/%/main
	$<

02-lorenz96: $(BUILD)/02-lorenz96/main $(PLAN)
	$< $(MODEL) $(PLAN) "$(abspath $(BUILD)/lorenz96.svg)"

06-swap: $(BUILD)/06-swap/main $(PLAN)
	$< $(MODEL) $(PLAN) no-such-model.onnx

07-openmp: $(BUILD)/07-openmp/main $(PLAN)
	$< $(MODEL)
	$< $(PLAN)

08-mpi: $(BUILD)/08-mpi/main $(PLAN)
	$(MPIRUN) -n $(RANKS) $< $(MPI_MODEL) $(BUILD)/field.txt

09-4dvar: $(BUILD)/09-4dvar/main $(DERIVED_PLAN)
	$< $(DERIVED_PLAN) "$(abspath $(BUILD)/4dvar.svg)"

10-newton: $(BUILD)/10-newton/main $(DERIVED_PLAN)
	$< $(DERIVED_PLAN)

11-fields: $(BUILD)/11-fields/main $(BUILD)/condensation.tbm
	$^

12-training: $(BUILD)/12-training/main $(BUILD)/lorenz96-trainable.tbm
	$(MPIRUN) -n $(RANKS) $^ $(BUILD)/tuned.tbm "$(abspath $(BUILD)/training.svg)"

14-stochastic: $(BUILD)/14-stochastic/main $(BUILD)/stochastic.tbm
	$(MPIRUN) -n $(RANKS) $^ $(BUILD)/ensemble.restart $(STEPS)

SCHEME = $(BUILD)/15-physics-scheme
15-physics-scheme: $(SCHEME)/main
	cd $(SCHEME) && rm -f restart.bin && for day in $(STOPS); do ./main $$day || exit; done

16-ensemble 17-memory: %: $(BUILD)/%/main
	cd $(BUILD) && $@/main

# Each program's sources, with modules before their users.
$(BUILD)/01-first/main: $(MODULE) 01-first/first.f90
$(BUILD)/02-lorenz96/main: $(MODULE) $(addprefix 02-lorenz96/,lorenz96_system.f90 svg_plot.f90 two_scales.f90)
$(BUILD)/03-zero-copy/main: $(MODULE) 03-zero-copy/zero_copy.f90
$(BUILD)/04-halos/main: $(MODULE) $(BUILD)/columns_mod.f90 04-halos/halos.f90
$(BUILD)/05-owned-tensors/main: $(MODULE) 05-owned-tensors/owned_tensors.f90
$(BUILD)/06-swap/main: $(MODULE) 06-swap/swap.f90
$(BUILD)/07-openmp/main: $(MODULE) 07-openmp/openmp.f90
$(BUILD)/07-openmp/main: OPENMP = -fopenmp
$(BUILD)/08-mpi/main: $(BUILD)/parallel_mod.f90 08-mpi/decomposition.f90 08-mpi/solver.f90
$(BUILD)/08-mpi/main: override FC = $(MPIFC)
$(BUILD)/09-4dvar/main: $(BUILD)/differentiable_mod.f90 $(addprefix 02-lorenz96/,lorenz96_system.f90 svg_plot.f90) \
  $(addprefix 09-4dvar/,forecast_model.f90 assimilate.f90)
$(BUILD)/10-newton/main: $(BUILD)/differentiable_mod.f90 10-newton/newton.f90
$(BUILD)/11-fields/main: $(BUILD)/cloud_mod.f90 11-fields/moist_physics.f90 11-fields/clouds.f90
$(BUILD)/12-training/main: $(BUILD)/tunable_mod.f90 $(addprefix 02-lorenz96/,lorenz96_system.f90 svg_plot.f90) \
  12-training/tune.f90
$(BUILD)/12-training/main: override FC = $(MPIFC)
$(BUILD)/13-standalone/main: $(BUILD)/inline_mod.f90 13-standalone/cells.f90
$(BUILD)/13-standalone/main: LIBRARY =
$(BUILD)/14-stochastic/main: $(BUILD)/stochastic_mod.f90 02-lorenz96/lorenz96_system.f90 14-stochastic/ensemble.f90
$(BUILD)/14-stochastic/main: override FC = $(MPIFC)
$(BUILD)/14-stochastic/main: OPENMP = -fopenmp
$(SCHEME)/capture/main: $(addprefix 15-physics-scheme/,atmosphere.f90 convection.f90 capture.f90)
$(SCHEME)/capture/main: LIBRARY =
$(SCHEME)/main: $(SCHEME)/scheme_mod.f90 02-lorenz96/svg_plot.f90 \
  $(addprefix 15-physics-scheme/,atmosphere.f90 convection.f90 coupled.f90)
$(BUILD)/16-ensemble/main: $(BUILD)/ensemble_mod.f90 16-ensemble/guarded.f90
$(BUILD)/17-memory/main: $(BUILD)/lagging_mod.f90 17-memory/gust.f90
$(patsubst %,$(BUILD)/%/main,12-training 14-stochastic 15-physics-scheme 16-ensemble 17-memory): LIBRARY = \
  $$($(TENSORBRIDGE) flags --fc "$(FC)" --plans-only)

LIBRARY = $$($(TENSORBRIDGE) flags --fc "$(FC)")
$(BUILD)/%/main:
	@mkdir -p $(@D)
	"$(FC)" $(FFLAGS) $(OPENMP) -J $(@D) $^ -o $@ $(LIBRARY)

$(BUILD)/columns_mod.f90: FEATURES = --axes same
$(BUILD)/differentiable_mod.f90: FEATURES = --derivatives
$(BUILD)/inline_mod.f90: FEATURES = --standalone --derivatives
$(BUILD)/parallel_mod.f90: FEATURES = --mpi
$(BUILD)/stochastic_mod.f90: FEATURES = --mpi
$(BUILD)/stochastic_mod.f90: MODEL = models/stochastic
$(BUILD)/tunable_mod.f90: FEATURES = --trainable --mpi
$(BUILD)/%_mod.f90: $(INPUTS)
	$(TENSORBRIDGE) generate $(MODEL) --name $* --out $(@D) $(FEATURES) > /dev/null
	@touch $@

$(PLAN): $(INPUTS)
	$(TENSORBRIDGE) compile $(MODEL) -o $@

$(DERIVED_PLAN): $(INPUTS)
	$(TENSORBRIDGE) compile $(MODEL) -o $@ --derivatives --precision float64

$(BUILD)/lorenz96-trainable.tbm: $(INPUTS)
	$(TENSORBRIDGE) compile $(MODEL) -o $@ --trainable

$(BUILD)/stochastic.tbm: models/stochastic/saved_model.pb $(wildcard ../dist/cli.js)
	$(TENSORBRIDGE) compile $(<D) -o $@

$(BUILD)/condensation.tbm: models/condensation.onnx $(wildcard ../dist/cli.js)
	$(TENSORBRIDGE) compile $< -o $@

$(BUILD)/cloud_mod.f90: $(BUILD)/condensation.tbm
	$(TENSORBRIDGE) generate $< --name cloud --out $(@D) --grid 3 --guards \
	  --split state=T,p,q --split change=condensed,warming > /dev/null
	@touch $@

# These scripts train, and then write a plan and its module into the folder that they run in.
TRAIN = mkdir -p $(@D) && cd $(@D) && PYTHONPATH="$(CURDIR)/../python" "$(PYTHON)" "$(CURDIR)/$<" && touch $(@F)

$(SCHEME)/samples.bin: $(SCHEME)/capture/main
	cd $(@D) && capture/main

$(SCHEME)/scheme_mod.f90: 15-physics-scheme/train.py $(SCHEME)/samples.bin $(wildcard ../dist/cli.js)
	$(TRAIN)

$(BUILD)/ensemble_mod.f90: models/train_drag.py $(wildcard ../dist/cli.js)
	$(TRAIN)

$(BUILD)/lagging_mod.f90: $(BUILD)/ensemble_mod.f90
	@touch $@
