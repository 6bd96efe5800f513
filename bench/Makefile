# `make bench` in the folder above installs the runtimes, and this the other peers. For one row, and for the other flags:
#   make bench ARGS='--nets column --batches 8 --launches 1'
#   make bench ARGS=--help
INSTALLED = $(or $(TENSORBRIDGE_HOME),$(abspath ../.deps))/bench
WHEELS = flax==0.12.12 msgpack==1.2.4 pyyaml==6.0.5 treescope==0.1.11 optax==0.2.9 e3nn==0.6.0 opt_einsum_fx==0.1.4
CLIENT := $(shell command -v micromamba || command -v mamba || command -v conda)
.PHONY: bench

bench: $(INSTALLED)/lib/libxsmm.so $(INSTALLED)/site/e3nn
	@cd .. && node_modules/.bin/tsc -p bench && node build/bench-driver/main.js $(ARGS)

# conda-forge's libxsmm 2.0 needs a newer C library than Debian 12 has.
$(INSTALLED)/lib/libxsmm.so:
	$(or $(CLIENT),$(error The peers need micromamba, mamba or conda)) create --yes --prefix $(INSTALLED) \
	  --override-channels -c conda-forge 'libxsmm=1.17' openblas

# What the scripts in nets/ need beyond the tests' Python.
$(INSTALLED)/site/e3nn: | $(INSTALLED)/lib/libxsmm.so
	$(INSTALLED)/../python/bin/python -m pip install --quiet --root-user-action=ignore --no-deps --target $(@D) $(WHEELS)
