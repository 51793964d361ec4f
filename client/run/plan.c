#include "client/run/plan.h"

#include "common/alloc.h"
#include "protocol/undo_cell.h"

struct step *
plan_add(struct plan *plan, size_t number)
{
	plan->steps = xgrow(plan->steps, plan->count, sizeof(*plan->steps));
	plan->steps[plan->count] = (struct step){.number = number};
	return &plan->steps[plan->count++];
}

void
plan_free(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		buf_free(&plan->steps[i].code);
		outputs_free(&plan->steps[i].outputs);
	}
	widgets_free(&plan->widgets);
	free(plan->steps);
	json_free(plan->notebook);
}

bool
plan_has_undo(const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (undo_cell_count(plan->steps[i].code.data, plan->steps[i].code.len) > 0)
			return true;
	return false;
}
