/* Native threads that do one thing each, for test_copy_threads.py. A cell loads it with ctypes. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RIG __attribute__((visibility("default")))

RIG atomic_long faults, rounds;
RIG atomic_int must_stop;
static pthread_t started[64];
static int started_count;
static sem_t gate, arrivals;

static void
start(void *(*body)(void *), long argument)
{
	faults += pthread_create(&started[started_count++], NULL, body, (void *)argument) != 0;
}

/* Opens the gate, waits for every thread, and gives the number of faults. */
RIG long
finish(void)
{
	must_stop = 1;
	for (int i = 0; i < started_count; i++)
		sem_post(&gate);
	while (started_count > 0)
		faults += pthread_join(started[--started_count], NULL) != 0;
	return faults;
}

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

enum way {
	USLEEP,
	NANOSLEEP,
	UNTIL,
	POLL,
	SELECT,
	SEMAPHORE,
	WAYS
};

static int nap_ms;

/* As careless code does: no second try after EINTR. */
static int
sleep_once(enum way way)
{
	struct timespec span = {nap_ms / 1000, nap_ms % 1000 * 1000000L}, end;
	sem_t never;

	clock_gettime(CLOCK_REALTIME, &end);
	end.tv_sec += span.tv_sec + (end.tv_nsec + span.tv_nsec) / 1000000000;
	end.tv_nsec = (end.tv_nsec + span.tv_nsec) % 1000000000;
	sem_init(&never, 0, 0);
	switch (way) {
	case USLEEP:
		return usleep(nap_ms * 1000);
	case NANOSLEEP:
		return nanosleep(&span, &span);
	case UNTIL:
		return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL);
	case POLL:
		return poll(NULL, 0, nap_ms);
	case SELECT:
		return select(0, NULL, NULL, NULL,
		              &(struct timeval){span.tv_sec, span.tv_nsec / 1000});
	default:
		return sem_timedwait(&never, &end) < 0 && errno == ETIMEDOUT ? 0 : -1;
	}
}

static void *
nap(void *way)
{
	double began = now();

	faults += sleep_once((long)way) != 0 || now() - began < nap_ms / 1000.0 - 0.001;
	rounds++;
	return NULL;
}

/* Each way of sleeping gets a thread, which adds one to `rounds` when it wakes. */
RIG int
start_naps(int ms)
{
	nap_ms = ms;
	for (long way = 0; way < WAYS; way++)
		start(nap, way);
	return WAYS;
}

static void *
await_event(void *fd)
{
	struct epoll_event event = {EPOLLIN, {.u64 = 42}};
	int set = epoll_create1(0);

	epoll_ctl(set, EPOLL_CTL_ADD, (int)(long)fd, &event);
	event.data.u64 = 0;
	sem_post(&arrivals);
	faults += epoll_wait(set, &event, 1, -1) != 1 || event.data.u64 != 42;
	return NULL;
}

RIG void
start_epoll(int fd)
{
	start(await_event, fd);
	sem_wait(&arrivals);
}

static void *
hold_locks(void *unused)
{
	static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

	faults += pthread_mutex_lock(&recursive) || pthread_mutex_lock(&checked) ||
	          pthread_rwlock_wrlock(&table);
	sem_post(&arrivals);
	faults += sem_wait(&gate) || pthread_mutex_trylock(&recursive) ||
	          pthread_mutex_unlock(&recursive) || pthread_mutex_unlock(&recursive) ||
	          pthread_mutex_unlock(&checked) || pthread_rwlock_unlock(&table) ||
	          pthread_rwlock_trywrlock(&table);
	return unused;
}

RIG void
start_lock_holder(void)
{
	start(hold_locks, 0);
	sem_wait(&arrivals);
}

static void *
keep_settings(void *unused)
{
	static _Thread_local int own;
	static char alternate[1 << 16];
	stack_t stack = {.ss_sp = alternate, .ss_size = sizeof(alternate)};
	cpu_set_t cpus;
	sigset_t mask;
	char name[16];
	int cpu = sched_getcpu();

	own = 7;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	faults += sched_setaffinity(0, sizeof(cpus), &cpus) || sigaltstack(&stack, NULL) ||
	          pthread_sigmask(SIG_SETMASK, &mask, NULL) ||
	          pthread_setname_np(pthread_self(), "keeps-this");
	sem_post(&arrivals);
	faults += sem_wait(&gate) || sched_getaffinity(0, sizeof(cpus), &cpus) ||
	          sigaltstack(NULL, &stack) || pthread_sigmask(SIG_SETMASK, NULL, &mask) ||
	          pthread_getname_np(pthread_self(), name, sizeof(name)) ||
	          strcmp(name, "keeps-this") != 0 || own != 7 || CPU_COUNT(&cpus) != 1 ||
	          stack.ss_sp != alternate || !sigismember(&mask, SIGUSR1) ||
	          sigismember(&mask, SIGUSR2);
	/* Only a registered thread learns that it has moved. */
	for (cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		CPU_ZERO(&cpus);
		CPU_SET(cpu, &cpus);
		faults += sched_setaffinity(0, sizeof(cpus), &cpus) == 0 && sched_getcpu() != cpu;
	}
	return unused;
}

RIG void
start_settings_keeper(void)
{
	start(keep_settings, 0);
	sem_wait(&arrivals);
}

static void *
do_nothing(void *unused)
{
	return unused;
}

/* Its memory comes from the main thread's arena too, since there is only one. */
static void *
churn(void *kind)
{
	static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	pthread_t child;

	for (; !must_stop; rounds++) {
		double sum = 0;

		if ((long)kind == 0) {
			void *volatile block = malloc(2000 + rounds % 50000);

			free(block);
		} else if ((long)kind == 1) {
			faults += pthread_create(&child, NULL, do_nothing, NULL) ||
			          pthread_join(child, NULL);
		} else {
			faults += pthread_mutex_lock(&recursive) != 0;
			for (volatile int i = 0; i < 1000; i++)
				sum += i;
			faults += sum != 499500 || pthread_mutex_unlock(&recursive);
		}
	}
	return NULL;
}

RIG void
start_churn(void)
{
	for (long i = 0; i < 6; i++)
		start(churn, i % 3);
}

static void *
block_every_signal(void *unused)
{
	faults += syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){-1}, NULL, sizeof(long)) != 0;
	pthread_setname_np(pthread_self(), "masked");
	sem_post(&arrivals);
	sem_wait(&gate);
	return unused;
}

RIG void
start_masked(void)
{
	start(block_every_signal, 0);
	sem_wait(&arrivals);
}
