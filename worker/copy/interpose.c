#include "worker/copy/interpose.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/macros.h"

/* NOLINTBEGIN(performance-no-int-to-ptr) */

struct object {
	uintptr_t base, read_only_start, read_only_end;
	uintptr_t dynamic[DT_NUM];
	bool is_ours;
};

/* The loader makes most dynamic addresses absolute, but not in every object. */
static const void *
table(const struct object *object, int tag)
{
	uintptr_t address = object->dynamic[tag];

	return (void *)(address < object->base ? object->base + address : address);
}

static bool
write_slot(const struct object *object, uintptr_t slot, void *function)
{
	size_t size = getpagesize();
	uintptr_t page = slot - slot % size;
	bool is_read_only = slot >= object->read_only_start && page + size <= object->read_only_end;

	if (is_read_only && mprotect((void *)page, size, PROT_READ | PROT_WRITE) < 0)
		return false;
	*(void *volatile *)slot = function;
	return !is_read_only || mprotect((void *)page, size, PROT_READ) == 0;
}

static bool
is_named(const char *symbol, const char *name)
{
	size_t len = strlen(name);

	return strncmp(symbol, name, len) == 0 && (!symbol[len] || strcmp(symbol + len, "64") == 0);
}

static bool
redirect(const struct object *object, int tag, int size_tag, const struct interposition *list)
{
	const ElfW(Rela) *relocations = table(object, tag);
	const ElfW(Sym) *symbols = table(object, DT_SYMTAB);
	const char *names = table(object, DT_STRTAB);

	for (size_t i = 0; i < object->dynamic[size_tag] / sizeof(*relocations); i++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM((uint64_t)relocations[i].r_info)];

		if (symbol == symbols || symbol->st_shndx != SHN_UNDEF || relocations[i].r_addend)
			continue;
		for (const struct interposition *item = list; item->name; item++)
			if (is_named(names + symbol->st_name, item->name) &&
			    !write_slot(object, object->base + relocations[i].r_offset,
			                item->function))
				return false;
	}
	return true;
}

static int
visit(struct dl_phdr_info *loaded, size_t size UNUSED, void *list)
{
	struct object object = {.base = loaded->dlpi_addr};

	for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
		uintptr_t start = object.base + segment->p_vaddr;

		if (segment->p_type == PT_LOAD)
			object.is_ours |= (uintptr_t)visit - start < segment->p_memsz;
		if (segment->p_type == PT_GNU_RELRO) {
			object.read_only_start = start;
			object.read_only_end = start + segment->p_memsz;
		}
		for (const ElfW(Dyn) *entry = (void *)start;
		     segment->p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
				object.dynamic[entry->d_tag] = entry->d_un.d_val;
	}
	return !object.is_ours && (!redirect(&object, DT_RELA, DT_RELASZ, list) ||
	                           (object.dynamic[DT_PLTREL] == DT_RELA &&
	                            !redirect(&object, DT_JMPREL, DT_PLTRELSZ, list)));
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool
interpose(const struct interposition *list)
{
	return sizeof(void *) != sizeof(uint64_t) || dl_iterate_phdr(visit, (void *)list) == 0;
}
