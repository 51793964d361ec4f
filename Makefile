# Everything is built under $(BUILD), laid out as it is installed.

VERSION = 0.1.0

BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
INCLUDES := -I. $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I python3))
DEFINES = -D_GNU_SOURCE -DCELLAR_VERSION='"$(VERSION)"'
COMPILE = $(CC) -std=gnu11 $(INCLUDES) $(DEFINES) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) \
	-fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed,-z,relro,-z,now

# SANITIZE=1 adds ASan and UBSan. Code that is loaded into an interpreter gets UBSan alone,
# since ASan's runtime has to be in a process from its start.
ifdef SANITIZE
PROGRAM_CHECKS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
GUEST_CHECKS = -fsanitize=undefined -fno-sanitize-recover=all
else
KEEPER_LINK ?= -static
endif

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
guest_objects = $(patsubst %.c,$(BUILD)/guest/%.o,$(1))

BASE_SOURCES := $(call sources,common protocol)
# A folder that has a rules.mk is a program of its own.
PROGRAM_RULES := $(sort $(wildcard helpers/*/rules.mk client/*/rules.mk))
SUPERVISOR_SOURCES := $(call sources,supervisor)
CLIENT_SOURCES := $(filter-out $(PROGRAM_RULES:rules.mk=%),$(call sources,client))
KEEPER_SOURCES := $(call sources,worker/keeper)
SANDBOX_SOURCES := $(filter-out worker/keeper/main.c,$(KEEPER_SOURCES)) $(call sources,worker/builder) \
	$(addprefix worker/sandbox/,namespaces.c privileges.c rename_filter.c)
WORKER_SOURCES := $(wildcard worker/*.c worker/copy/*.c worker/sandbox/*.c)
PYTHON_SOURCES := $(call sources,worker/python)
UNIT_SOURCES := $(call sources,tests/unit)

LIB = $(BUILD)/lib/cellar
PYTHON_FILES := $(patsubst worker/%,$(LIB)/%,$(shell find worker/python -name '*.py'))
NATIVE = $(LIB)/python/cellar_worker/_native.abi3.so

SUPERVISOR_LIBS = -lev -lcjson -linih -lseccomp -lsodium -lsystemd -lm
# Static, because a bundle's kernels run on the remote machine's glibc, which may be older than the shared
# libcap needs. The functions that they use need nothing new.
WORKER_LIBS ?= -l:libcap.a -Wl,--exclude-libs,libcap.a
CLIENT_LIBS = -ledit -lcjson -linih -lyaml -lm

# All that is built for users. What is named here is also installed, packaged and uninstalled.
PRODUCTS = $(BUILD)/bin/supervisor $(BUILD)/bin/cellar $(LIB)/keeper $(LIB)/sandbox \
	$(NATIVE) $(PYTHON_FILES)

# Each adds its own to PRODUCTS, and what its unit tests link to UNIT_ARCHIVES and UNIT_LIBS.
include $(wildcard worker/*/rules.mk) $(PROGRAM_RULES)

.DEFAULT_GOAL = all
.PHONY: all check check-unit check-system clean
all: $(PRODUCTS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) $(PROGRAM_CHECKS) -c -o $@ $<

$(BUILD)/guest/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) $(GUEST_CHECKS) -include worker/glibc_compat.h -c -o $@ $<

# Archives, so that each program takes only the modules, and so the libraries, that it uses.
$(BUILD)/obj/base.a: $(call objects,$(BASE_SOURCES))
$(BUILD)/obj/supervisor.a: $(call objects,$(filter-out %/main.c,$(SUPERVISOR_SOURCES)))
$(BUILD)/obj/client.a: $(call objects,$(filter-out %/main.c,$(CLIENT_SOURCES)))
$(BUILD)/guest/worker.a: $(call guest_objects,$(WORKER_SOURCES) $(BASE_SOURCES))
%.a:
	rm -f $@ && $(AR) rcs $@ $^

# Not from its archive: requests and services register themselves, and nothing refers to them.
$(BUILD)/bin/supervisor: $(call objects,$(SUPERVISOR_SOURCES)) $(BUILD)/obj/base.a
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(SUPERVISOR_LIBS)

$(BUILD)/bin/cellar: $(addprefix $(BUILD)/obj/,client/main.o client.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(CLIENT_LIBS)

# These two are static, because each session has one: it starts sooner and has fewer pages of its own.
$(LIB)/keeper: $(call objects,$(KEEPER_SOURCES)) $(BUILD)/obj/base.a
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) $(KEEPER_LINK) -o $@ $^

$(LIB)/sandbox: $(call objects,$(SANDBOX_SOURCES)) $(BUILD)/obj/base.a
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) $(KEEPER_LINK) -o $@ $^ $(WORKER_LIBS)

$(NATIVE): $(call guest_objects,$(PYTHON_SOURCES)) $(BUILD)/guest/worker.a
	@mkdir -p $(@D)
	$(LINK) $(GUEST_CHECKS) -shared -o $@ $^ $(WORKER_LIBS)

$(LIB)/%.py: worker/%.py
	@mkdir -p $(@D)
	cp $< $@

$(BUILD)/unit-tests: $(call objects,$(UNIT_SOURCES)) $(UNIT_ARCHIVES) \
    $(addprefix $(BUILD)/obj/,supervisor.a client.a base.a)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(SUPERVISOR_LIBS) $(CLIENT_LIBS) $(UNIT_LIBS) \
	    $(shell $(PKG_CONFIG) --libs check)

check: check-unit check-system

check-unit: $(BUILD)/unit-tests
	$(BUILD)/unit-tests

# The interpreter that runs the system tests, and that their sessions use.
TEST_PYTHON ?= /usr/bin/python3
check-system: all
	CELLAR_BUILD=$(BUILD) $(TEST_PYTHON) -m pytest tests/system $(PYTEST_FLAGS)

include tests/fuzz/rules.mk
include scripts/packaging/rules.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj $(BUILD)/guest -name '*.d' 2>/dev/null)
