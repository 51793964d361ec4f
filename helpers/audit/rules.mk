# The audit log.

AUDIT_SOURCES := $(call sources,helpers/audit)
AUDIT_LIBS = -lsqlite3 -lsodium -lcjson -lm

PRODUCTS += $(LIB)/audit
UNIT_ARCHIVES += $(BUILD)/obj/audit.a
UNIT_LIBS += $(AUDIT_LIBS)

$(BUILD)/obj/audit.a: $(call objects,$(filter-out %/main.c,$(AUDIT_SOURCES)))

$(LIB)/audit: $(addprefix $(BUILD)/obj/,helpers/audit/main.o audit.a store.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(AUDIT_LIBS)
