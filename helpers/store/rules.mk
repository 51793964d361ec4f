# The store. A program that uses database.h links store.a and -lsqlite3.

STORE_SOURCES := $(call sources,helpers/store)
STORE_LIBS = -lsqlite3 -lsodium -lcjson -lm

PRODUCTS += $(LIB)/store
UNIT_ARCHIVES += $(BUILD)/obj/store.a
UNIT_LIBS += $(STORE_LIBS)

$(BUILD)/obj/store.a: $(call objects,$(filter-out %/main.c,$(STORE_SOURCES)))

$(LIB)/store: $(addprefix $(BUILD)/obj/,helpers/store/main.o store.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(STORE_LIBS)
