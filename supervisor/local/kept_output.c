#include "supervisor/local/kept_output.h"

static bool
drop_output(struct spill *spill)
{
	struct run *run = CONTAINER_OF(spill, struct run, kept_output);

	if (!LIST_EMPTY(&run->stream.subscribers))
		return false;
	spill_remove(spill);
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		capture_clear(&run->output[stream]);
	answer_free(&run->answer);
	run->output_is_lost = true;
	return true;
}

void
kept_output_add(struct run *run)
{
	struct answer *answer = &run->answer;
	struct capture *texts[] = {&run->output[STREAM_STDOUT],    &run->output[STREAM_STDERR],
	                           &answer->result.capture,        &answer->error_name.capture,
	                           &answer->error_message.capture, &answer->traceback.capture};
	struct buf *buffers[2 * COUNT_OF(texts) + 2] = {&answer->json, &answer->metadata};

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		/* Reading a capture trims it, and a spill's buffers must not change. */
		tail_trim(&texts[i]->tail);
		buffers[2 * i + 2] = &texts[i]->head;
		buffers[2 * i + 3] = &texts[i]->tail.text;
	}
	journal_seal(&run->stream.journal);
	spill_add(&run->kept_output, buffers, COUNT_OF(buffers), drop_output);
}

bool
kept_output_load(struct run *run)
{
	return !run->output_is_lost && spill_load(&run->kept_output);
}
