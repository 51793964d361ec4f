/* Lets a module add itself to a table of a lower layer, which then need not name the module. */
#pragma once

/* At file scope: evaluates `call` before main(). `name` must be unique in its file. */
#define REGISTER(name, call)                                                                       \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		call;                                                                              \
	}                                                                                          \
	struct requires_semicolon
