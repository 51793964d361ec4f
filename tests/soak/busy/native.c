/*
 * Threads that are busy in malloc, locks, thread creation and I/O, and that check their own work.
 * A copy of the kernel may catch each anywhere. cell.py loads this, and has Python's equivalents.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TEXT(line) #line
#define LINE(line) "native.c:" TEXT(line) ": "
#define REQUIRE(condition) ((condition) ? (void)0 : fail(LINE(__LINE__) #condition))

enum {
	REST_MICROSECONDS = 5000,
	RING_SIZE = 8
};

static const char *_Atomic fault;
static _Atomic double busy_until;
static atomic_int append_error;
static _Thread_local const void *self;

/* The first fault is kept, and its thread goes no further. */
static void
fail(const char *what)
{
	const char *none = NULL;

	atomic_compare_exchange_strong(&fault, &none, what);
	for (;;)
		pause();
}

/* Blocks pass between threads, so that each frees into the other's arena. */
static void
allocate(void *unused, uint64_t step)
{
	static size_t *_Atomic slots[64];
	uint64_t dice = (step + (uintptr_t)self) * 0x9e3779b97f4a7c15 >> 32;
	size_t words = 1 + dice % (step % 64 ? 300 : 40000);
	size_t *block = realloc(malloc(words), words * sizeof *block);

	(void)unused;
	REQUIRE(block);
	for (size_t i = 0; i < words; i++)
		block[i] = words;
	block = atomic_exchange(&slots[dice % COUNT(slots)], block);
	for (size_t i = 0; block && i < block[0]; i++)
		REQUIRE(block[i] == block[0]);
	free(block);
}

/* The two halves are equal whenever the lock that guards them is free. */
struct pair {
	volatile uint64_t first, second;
};

static void
raise_both(struct pair *pair)
{
	REQUIRE(pair->first == pair->second);
	pair->first++;
	sched_yield();
	pair->second++;
}

/* All but the plain mutex record their owner's thread id. */
static void
take_locks(void *unused, uint64_t step)
{
	static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER,
	                       recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
	                       checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	static pthread_mutex_t *const mutexes[] = {&plain, &recursive, &checking};
	static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
	static struct pair pairs[COUNT(mutexes)], shared_pair;
	size_t which = step % COUNT(mutexes);
	int depth = mutexes[which] == &recursive ? 2 : 1;

	(void)unused;
	for (int i = 0; i < depth; i++) {
		REQUIRE(pthread_mutex_lock(mutexes[which]) == 0);
		raise_both(&pairs[which]);
	}
	for (int i = 0; i < depth; i++)
		REQUIRE(pthread_mutex_unlock(mutexes[which]) == 0);

	if (step % 2) {
		REQUIRE(pthread_rwlock_wrlock(&shared) == 0);
		raise_both(&shared_pair);
	} else {
		REQUIRE(pthread_rwlock_rdlock(&shared) == 0);
		REQUIRE(shared_pair.first == shared_pair.second);
	}
	REQUIRE(pthread_rwlock_unlock(&shared) == 0);
}

static struct ring {
	pthread_mutex_t lock;
	pthread_cond_t has_room, has_number;
	uint64_t numbers[RING_SIZE];
	int length;
} ring = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}, 0};

static void
produce(void *unused, uint64_t step)
{
	(void)unused;
	REQUIRE(pthread_mutex_lock(&ring.lock) == 0);
	while (ring.length == RING_SIZE)
		REQUIRE(pthread_cond_wait(&ring.has_room, &ring.lock) == 0);
	ring.numbers[step % RING_SIZE] = step;
	ring.length++;
	REQUIRE(pthread_cond_signal(&ring.has_number) == 0);
	REQUIRE(pthread_mutex_unlock(&ring.lock) == 0);
}

static void
consume(void *unused, uint64_t step)
{
	(void)unused;
	REQUIRE(pthread_mutex_lock(&ring.lock) == 0);
	while (ring.length == 0)
		REQUIRE(pthread_cond_wait(&ring.has_number, &ring.lock) == 0);
	REQUIRE(ring.numbers[step % RING_SIZE] == step);
	ring.length--;
	REQUIRE(pthread_cond_broadcast(&ring.has_room) == 0);
	REQUIRE(pthread_mutex_unlock(&ring.lock) == 0);
}

static void *
increment(void *number)
{
	REQUIRE(!self);
	++*(uint64_t *)number;
	return number;
}

static void
spawn(void *unused, uint64_t step)
{
	uint64_t number = step;
	pthread_t thread;
	void *result;

	(void)unused;
	REQUIRE(pthread_create(&thread, NULL, increment, &number) == 0);
	REQUIRE(pthread_join(thread, &result) == 0);
	REQUIRE(result == &number && number == step + 1);
}

/* No number may be lost or repeated, and no call may fail, even with EINTR. */
static void
send_number(void *fd, uint64_t step)
{
	REQUIRE(write(*(int *)fd, &step, sizeof step) == sizeof step);
}

static void
receive_number(void *fd, uint64_t step)
{
	uint64_t number;

	REQUIRE(read(*(int *)fd, &number, sizeof number) == sizeof number);
	REQUIRE(number == step);
}

/* cell.py checks the records. None crosses a page, so a full disk cannot cut one short. */
static void
append(void *fd, uint64_t step)
{
	uint64_t record[] = {(uint64_t)getpid(), step};

	if (write(*(int *)fd, record, sizeof record) != sizeof record) {
		REQUIRE(errno == ENOSPC);
		append_error = ENOSPC;
	}
	usleep(100);
}

static int pipe_ends[2], stream_ends[2], datagram_ends[2], file;

static struct worker {
	const char *name;
	void (*step)(void *argument, uint64_t step);
	void *argument;
	_Atomic uint64_t steps;
} workers[] = {
    {"allocator 1", allocate, NULL, 0},
    {"allocator 2", allocate, NULL, 0},
    {"locker 1", take_locks, NULL, 0},
    {"locker 2", take_locks, NULL, 0},
    {"producer", produce, NULL, 0},
    {"consumer", consume, NULL, 0},
    {"spawner", spawn, NULL, 0},
    {"pipe writer", send_number, &pipe_ends[1], 0},
    {"pipe reader", receive_number, &pipe_ends[0], 0},
    {"stream writer", send_number, &stream_ends[1], 0},
    {"stream reader", receive_number, &stream_ends[0], 0},
    {"datagram writer", send_number, &datagram_ends[1], 0},
    {"datagram reader", receive_number, &datagram_ends[0], 0},
    {"appender", append, &file, 0},
};

static bool
is_resting(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9 > busy_until;
}

static void *
work(void *argument)
{
	struct worker *worker = argument;

	for (self = worker;; worker->steps++) {
		worker->step(worker->argument, worker->steps);
		REQUIRE(self == worker);
		if (is_resting())
			usleep(REST_MICROSECONDS);
	}
	return NULL;
}

/* Returns 0, or an errno value. */
int
busy_start(const char *path)
{
	pthread_t thread;
	int error = 0;

	if (pipe(pipe_ends) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, stream_ends) < 0 ||
	    socketpair(AF_UNIX, SOCK_DGRAM, 0, datagram_ends) < 0 ||
	    (file = open(path, O_WRONLY | O_APPEND)) < 0)
		return errno;
	for (size_t i = 0; i < COUNT(workers) && !error; i++)
		error = pthread_create(&thread, NULL, work, &workers[i]);
	return error;
}

/* Until this time of CLOCK_MONOTONIC, no thread rests between its steps. */
void
busy_hurry(double until)
{
	busy_until = until;
}

/* NULL past the last worker. */
const char *
busy_name(unsigned index)
{
	return index < COUNT(workers) ? workers[index].name : NULL;
}

unsigned long
busy_steps(unsigned index)
{
	return workers[index].steps;
}

const char *
busy_fault(void)
{
	return fault;
}

int
busy_append_error(void)
{
	return append_error;
}
