# The file tools. A program that uses beneath.h, draft.h or request_place() links files.a.

FILES_SOURCES := $(call sources,helpers/files)
FILES_LIBS = -lcap -lcjson -lm

PRODUCTS += $(LIB)/files

$(BUILD)/obj/files.a: $(call objects,$(filter-out %/main.c,$(FILES_SOURCES)))

$(LIB)/files: $(addprefix $(BUILD)/obj/,helpers/files/main.o files.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(FILES_LIBS)
