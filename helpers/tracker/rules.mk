# The tracker: what cells do to a workspace, and the files of isolated forks.

TRACKER_SOURCES := $(call sources,helpers/tracker)
TRACKER_LIBS = -lcap -lcjson -lmd -lz -lm

PRODUCTS += $(LIB)/tracker

$(LIB)/tracker: $(call objects,$(TRACKER_SOURCES)) $(BUILD)/obj/base.a
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(TRACKER_LIBS)
