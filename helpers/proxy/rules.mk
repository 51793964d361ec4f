# The proxy: the only way out of a sandbox that has allowed hosts or secrets.

PROXY_SOURCES := $(call sources,helpers/proxy)
PROXY_LIBS = -lcap -lcjson -lcurl -lev -lhttp_parser -lresolv -lseccomp -lssl -lcrypto -lm -pthread

PRODUCTS += $(LIB)/proxy
UNIT_ARCHIVES := $(BUILD)/obj/proxy.a $(UNIT_ARCHIVES)
UNIT_LIBS += $(PROXY_LIBS)

$(BUILD)/obj/proxy.a: $(call objects,$(filter-out %/main.c,$(PROXY_SOURCES)))

$(LIB)/proxy: $(addprefix $(BUILD)/obj/,helpers/proxy/main.o proxy.a download.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(PROXY_LIBS)
