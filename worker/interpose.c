#include "worker/interpose.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log.h"
#include "common/macros.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_INDEX ELF64_R_SYM
#else
#define SYMBOL_INDEX ELF32_R_SYM
#endif

struct request {
	const struct interposition *list;
	bool is_program_only;
	size_t redirected;
};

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
redirect(const struct object *object, int tag, int size_tag, struct request *request)
{
	bool has_addends = (tag == DT_JMPREL ? (int)object->dynamic[DT_PLTREL] : tag) == DT_RELA;
	size_t step = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
	const char *relocations = table(object, tag), *names = table(object, DT_STRTAB);
	const ElfW(Sym) *symbols = table(object, DT_SYMTAB);

	for (size_t at = 0; at < object->dynamic[size_tag]; at += step) {
		const ElfW(Rel) *entry = (const void *)(relocations + at);
		const ElfW(Sym) *symbol = &symbols[SYMBOL_INDEX(entry->r_info)];

		if (symbol == symbols || symbol->st_shndx != SHN_UNDEF ||
		    (has_addends && ((const ElfW(Rela) *)entry)->r_addend))
			continue;
		for (const struct interposition *item = request->list; item->name; item++) {
			if (!is_named(names + symbol->st_name, item->name))
				continue;
			if (!write_slot(object, object->base + entry->r_offset, item->function))
				return false;
			request->redirected++;
		}
	}
	return true;
}

/* Returns -1 on failure, and 1 to stop after the first object, which is the program. */
static int
visit(struct dl_phdr_info *loaded, size_t size UNUSED, void *data)
{
	struct request *request = data;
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
	if (!object.is_ours && (!redirect(&object, DT_RELA, DT_RELASZ, request) ||
	                        !redirect(&object, DT_REL, DT_RELSZ, request) ||
	                        !redirect(&object, DT_JMPREL, DT_PLTRELSZ, request)))
		return -1;
	return request->is_program_only;
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool
interpose_all(const struct interposition *list)
{
	/* On 32 bits, a function and its "64" version take different structures. */
	return sizeof(void *) != sizeof(uint64_t) ||
	       dl_iterate_phdr(visit, &(struct request){.list = list}) == 0;
}

void
interpose_program(const char *name, const char *other_name, void *function)
{
	const struct interposition list[] = {{name, function}, {other_name, function}, {0}};
	struct request request = {list, .is_program_only = true};

	if (dl_iterate_phdr(visit, &request) < 0)
		fatal("cannot redirect the interpreter's calls of %s(): %m", name);
	if (request.redirected == 0)
		fatal("this interpreter cannot be a kernel: it does not import %s()", name);
}
