#include "common/proctree.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

typedef bool lister(struct proctree *tree, pid_t root, struct proctree_filter *filter);

static bool
scan(struct proctree *tree, pid_t root, struct proctree_filter *filter)
{
	return proctree_add_by_scan(tree, root, filter);
}

static lister *const listers[] = {proctree_add, scan};

/* Starts a chain of `depth` processes that end with the calling thread. The first gets `name`. */
static pid_t
start_chain(const char *name, int depth)
{
	int ready[2];
	char byte;

	ck_assert(pipe(ready) == 0);
	pid_t first = fork();

	ck_assert(first >= 0);
	if (first == 0) {
		if (setsid() < 0)
			_exit(1);
		do {
			if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_NAME, name) < 0)
				_exit(1);
			name = "below";
		} while (--depth > 0 && fork() == 0);
		close(ready[1]);
		for (;;)
			pause();
	}
	ck_assert(close(ready[1]) == 0 && read(ready[0], &byte, 1) == 0 && close(ready[0]) == 0);
	return first;
}

static size_t
count_descendants(lister *list, struct proctree_filter *filter)
{
	struct proctree tree = {0};

	ck_assert(list(&tree, getpid(), filter));

	size_t count = tree.count;

	proctree_free(&tree);
	return count;
}

TEST(parents_are_listed_before_their_children)
{
	pid_t first = start_chain("a) (b", 3);

	for (size_t i = 0; i < COUNT_OF(listers); i++) {
		struct proctree tree = {0};

		ck_assert(listers[i](&tree, getpid(), NULL) && tree.count == 3);
		ck_assert_str_eq(tree.items[0].name, "a) (b");
		ck_assert(tree.items[0].pid == first && tree.items[1].parent == first &&
		          tree.items[2].parent == tree.items[1].pid);
		proctree_free(&tree);
	}
}

TEST(a_filter_leaves_out_whole_subtrees_as_they_come_and_go)
{
	struct proctree_filter filter = {.name = "excluded"};

	for (size_t included = 2; included <= 6; included += 2) {
		pid_t brief = start_chain("excluded", 1);

		start_chain("included", 2);
		start_chain("excluded", 2);
		for (size_t i = 0; i < COUNT_OF(listers); i++)
			ck_assert_uint_eq(count_descendants(listers[i], &filter), included);
		ck_assert(kill(brief, SIGKILL) == 0 && waitpid(brief, NULL, 0) == brief);
	}
	ck_assert_uint_eq(count_descendants(proctree_add, &filter), 6);
	ck_assert_uint_eq(filter.cache.count, 3);
	proctree_free(&filter.cache);
}

static void *
count_with_own_child(void *count)
{
	start_chain("of a thread", 1);
	*(size_t *)count = count_descendants(proctree_add, NULL);
	return NULL;
}

TEST(the_children_of_every_thread_are_listed)
{
	pthread_t thread;
	size_t count = 0;

	start_chain("of the first", 1);
	ck_assert(pthread_create(&thread, NULL, count_with_own_child, &count) == 0);
	ck_assert(pthread_join(thread, NULL) == 0);
	ck_assert_uint_eq(count, 2);
}
