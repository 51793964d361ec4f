# The store. A program that uses database.h links $(DATABASE_OBJECTS) and -lsqlite3.

STORE_SOURCES := $(call sources,helpers/store)
STORE_LIBS = -lsqlite3 -lsodium -lcjson -lm
DATABASE_OBJECTS = $(addprefix $(BUILD)/obj/helpers/store/,database.o locks.o)

PRODUCTS += $(LIB)/store
UNIT_ARCHIVES += $(BUILD)/obj/store.a
UNIT_LIBS += $(STORE_LIBS)

$(BUILD)/obj/store.a: $(call objects,$(filter-out %/main.c,$(STORE_SOURCES)))

$(LIB)/store: $(addprefix $(BUILD)/obj/,helpers/store/main.o store.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(STORE_LIBS)
