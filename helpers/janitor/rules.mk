PRODUCTS += $(LIB)/janitor

$(LIB)/janitor: $(addprefix $(BUILD)/obj/,helpers/janitor/main.o base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^
