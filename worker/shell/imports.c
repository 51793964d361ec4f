#include "worker/shell/imports.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_INDEX ELF64_R_SYM
#else
#define SYMBOL_INDEX ELF32_R_SYM
#endif

struct program {
	uintptr_t base;
	uintptr_t relro_start, relro_end; /* what the loader has made read-only */
	uintptr_t dynamic[DT_NUM];        /* by tag */
};

static uintptr_t
page_of(uintptr_t address)
{
	return address & -(uintptr_t)getpagesize();
}

/* The first object is the program itself. */
static int
read_program(struct dl_phdr_info *object, size_t size UNUSED, void *out)
{
	struct program *program = out;

	program->base = object->dlpi_addr;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = program->base + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO) {
			program->relro_start = page_of(start);
			program->relro_end = page_of(start + segment->p_memsz);
		} else if (segment->p_type == PT_DYNAMIC) {
			for (const ElfW(Dyn) *entry = (void *)start; entry->d_tag; entry++)
				if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
					program->dynamic[entry->d_tag] = entry->d_un.d_val;
		}
	}
	return 1;
}

/* Some loaders have added the base to these addresses, and some have not. */
static const void *
table(const struct program *program, int tag)
{
	uintptr_t address = program->dynamic[tag];

	return (void *)(address < program->base ? program->base + address : address);
}

static void
fill_slot(const struct program *program, uintptr_t slot, void *value)
{
	bool is_protected = slot >= program->relro_start && slot < program->relro_end;
	void *page = (void *)page_of(slot);

	if (is_protected && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) < 0)
		fatal("cannot change bash's imports: %m");
	*(void **)slot = value;
	if (is_protected && mprotect(page, getpagesize(), PROT_READ) < 0)
		fatal("cannot protect bash's imports: %m");
}

static bool
redirect_in(const struct program *program, int table_tag, int size_tag, const char *name,
            void *replacement)
{
	bool has_addends =
	    table_tag == DT_JMPREL ? program->dynamic[DT_PLTREL] == DT_RELA : table_tag == DT_RELA;
	size_t step = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
	const char *entries = table(program, table_tag), *names = table(program, DT_STRTAB);
	const ElfW(Sym) *symbols = table(program, DT_SYMTAB);
	bool found = false;

	for (size_t at = 0; at < program->dynamic[size_tag]; at += step) {
		const ElfW(Rel) *entry = (const void *)(entries + at);

		if (strcmp(names + symbols[SYMBOL_INDEX(entry->r_info)].st_name, name) == 0) {
			fill_slot(program, program->base + entry->r_offset, replacement);
			found = true;
		}
	}
	return found;
}

static bool
redirect(const struct program *program, const char *name, void *replacement)
{
	bool found = redirect_in(program, DT_JMPREL, DT_PLTRELSZ, name, replacement);

	found |= redirect_in(program, DT_RELA, DT_RELASZ, name, replacement);
	found |= redirect_in(program, DT_REL, DT_RELSZ, name, replacement);
	return found;
}

void
imports_redirect(const char *name, const char *other_name, void *replacement)
{
	struct program program = {0};

	dl_iterate_phdr(read_program, &program);
	bool found = redirect(&program, name, replacement);

	if (other_name)
		found |= redirect(&program, other_name, replacement);
	if (!found)
		fatal("this bash will not do, because it does not import %s()", name);
}
