PRODUCTS += $(LIB)/forward

$(LIB)/forward: $(addprefix $(BUILD)/obj/,helpers/forward/main.o base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -o $@ $^ -lcap -lev
