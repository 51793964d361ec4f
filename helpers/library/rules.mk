# The document library: one program answers requests, and one gives a session its tree.

LIBRARY_SOURCES := $(call sources,helpers/library)
LIBRARY_LIBS = -lsqlite3 -lcjson -lm

PRODUCTS += $(LIB)/library $(LIB)/library-tree

$(BUILD)/obj/library.a: $(call objects,$(filter-out %/main.c,$(LIBRARY_SOURCES)))

$(LIB)/library: $(addprefix $(BUILD)/obj/,helpers/library/main.o library.a store.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(LIBRARY_LIBS) -lmd4c

$(LIB)/library-tree: $(addprefix $(BUILD)/obj/,helpers/library/tree/main.o library.a store.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(LIBRARY_LIBS) -lfuse3
