# The helpers of the built-in backends, and the bundle that they take to the remote machine.

PRODUCTS += $(patsubst helpers/%,$(LIB)/%,$(shell find helpers/backends -name '*.py' -o -name '*.mjs'))

$(LIB)/backends/%: helpers/backends/%
	@mkdir -p $(@D)
	cp $< $@

.PHONY: bundle
bundle: all
	rm -rf $(BUILD)/bundle
	python3 -I $(LIB)/backends/main.py bundle $(BUILD) $(BUILD)/bundle
