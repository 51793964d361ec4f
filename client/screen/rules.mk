# Turns a terminal's output into text, for `cellar mcp`. It is the only program that links libvterm.

PRODUCTS += $(LIB)/screen

$(LIB)/screen: $(call objects,$(call sources,client/screen)) $(BUILD)/obj/base.a
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ -lvterm -lseccomp
