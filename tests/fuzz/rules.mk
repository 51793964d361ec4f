# Each file of tests/fuzz/ is a fuzz target. scripts/fuzz builds them as fuzzers, with clang;
# check-fuzz runs their seeds, which include whatever once failed, with any compiler.

FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_INPUTS = $(call objects,tests/fuzz/support/fuzz.c) $(UNIT_ARCHIVES) \
	$(addprefix $(BUILD)/obj/,supervisor.a client.a base.a)
FUZZ_LIBS = $(SUPERVISOR_LIBS) $(CLIENT_LIBS) $(UNIT_LIBS)
FUZZERS = $(FUZZ_TARGETS:%=$(BUILD)/fuzzers/%)
REPLAYS = $(FUZZ_TARGETS:%=$(BUILD)/replays/%)

$(FUZZERS): $(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZ_INPUTS)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LIBS)

$(REPLAYS): $(BUILD)/replays/%: $(BUILD)/obj/tests/fuzz/%.o \
    $(call objects,tests/fuzz/support/replay.c) $(FUZZ_INPUTS)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(FUZZ_LIBS)

.PHONY: check-fuzz
check: check-fuzz
check-fuzz: $(REPLAYS)
	@for replay in $^; do \
		$$replay tests/fuzz/seeds/$${replay##*/}/* 2>$$replay.log || \
		    { cat $$replay.log >&2; exit 1; }; \
	done
	@echo "The seeds of $(words $^) fuzz targets pass"
