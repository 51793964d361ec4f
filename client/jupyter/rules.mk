# What `cellar jupyter` runs. It is the only program that links libzmq.

JUPYTER_SOURCES := $(call sources,client/jupyter)

PRODUCTS += $(LIB)/jupyter
UNIT_ARCHIVES += $(BUILD)/obj/jupyter.a
UNIT_LIBS += -lsodium

$(BUILD)/obj/jupyter.a: $(call objects,$(filter-out %/main.c,$(JUPYTER_SOURCES)))

$(LIB)/jupyter: $(addprefix $(BUILD)/obj/,client/jupyter/main.o jupyter.a client.a base.a)
	@mkdir -p $(@D)
	$(LINK) $(PROGRAM_CHECKS) -pthread -o $@ $^ -lzmq -lsodium $(CLIENT_LIBS)
