# The helpers of the built-in backends, and the bundle that they take to the far side.

PRODUCTS += $(patsubst worker/%,$(LIB)/%,$(shell find worker/backends -name '*.py' -o -name '*.mjs'))

$(LIB)/%.mjs: worker/%.mjs
	@mkdir -p $(@D)
	cp $< $@

.PHONY: bundle
bundle: all
	rm -rf $(BUILD)/bundle
	python3 -I $(LIB)/backends/main.py bundle $(BUILD) $(BUILD)/bundle
