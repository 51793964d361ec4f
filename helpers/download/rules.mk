# The downloader. The proxy shares its rules for addresses and for the user's own proxy.

DOWNLOAD_SOURCES := $(call sources,helpers/download)
DOWNLOAD_LIBS = -lcap -lcurl -lcjson -lm

PRODUCTS += $(LIB)/download
UNIT_ARCHIVES += $(BUILD)/obj/download.a

$(BUILD)/obj/download.a: $(call objects,$(filter-out %/main.c,$(DOWNLOAD_SOURCES)))

$(LIB)/download: $(addprefix $(BUILD)/obj/,helpers/download/main.o download.a files.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ $(DOWNLOAD_LIBS)
