// SPDX-License-Identifier: GPL-2.0
/*
 * run: the totals of one command. This process enters the new cgroup as well and
 * stays until it has read them, so even a retention of 0 cannot take them away.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup.h"

/* As in a shell */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

/* The command's cgroup. It has no path if the command shares the caller's. */
static struct cgroup child;

static void leave_child(void)
{
	int error = child.path ? cgroup_leave_child(&child) : 0;

	if (error)
		say("%s stays behind: %s", text_for_terminal(child.folder),
		    error == EBUSY ? "the command left processes or cgroups in it" :
				     strerror(error));
}

static void enter_child(const struct ports *ports)
{
	const struct port *port;
	int error;

	for_each(port, ports) {
		if (!port_accounting(port) || port->reader_job_matched)
			continue;
		/* With no pattern above it, the reader's job is its very cgroup. */
		error = cgroup_enter_child(port->reader_job, &child);
		if (error)
			say("cannot make a cgroup for the command: %s",
			    error == ENOENT ? "the caller's is not mounted" : strerror(error));
		before_dying = leave_child;
		return;
	}
}

static void execute(char **command, const sigset_t *mask)
{
	int error;

	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(command[0], command);
	error = errno;
	say("cannot run %s: %s", text_for_terminal(command[0]), strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* They stay blocked to the end, so that none of them leaves the cgroup behind. */
static void block_signals(sigset_t *blocked, sigset_t *before)
{
	static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1,
				       SIGUSR2, SIGALRM, SIGPIPE };

	sigemptyset(blocked);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(blocked, signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, blocked, before);
}

/* Return the command's wait status. */
static int supervise(char **command, const sigset_t *blocked, const sigset_t *before)
{
	pid_t pid = fork();
	siginfo_t info;
	int status;

	if (pid < 0)
		die("cannot start the command: %s", strerror(errno));
	if (!pid)
		execute(command, before);

	while (waitpid(pid, &status, WNOHANG) != pid) {
		int number = sigwaitinfo(blocked, &info);

		if (number < 0 || number == SIGCHLD || number == SIGPIPE)
			continue;
		/* A terminal's keys have reached the command already, if it is in our group. */
		if (info.si_code != SI_KERNEL || (number != SIGINT && number != SIGQUIT) ||
		    getpgid(pid) != getpgrp())
			kill(pid, number);
	}
	return status;
}

static bool has_own_account(const struct port *port)
{
	return child.path && !port->reader_job_matched;
}

/* Cgroups that the command makes below its own have accounts too. */
static bool belongs(const struct account *account, const struct port *port)
{
	size_t length;

	if (!account->cgroup || !link_equal(&account->link, &port->link))
		return false;
	if (!has_own_account(port))
		return account->cgroup_id == port->reader_job;
	length = strlen(child.path);
	return account->cgroup_id == child.id ||
	       (!strncmp(account->cgroup, child.path, length) && account->cgroup[length] == '/');
}

/* A job that has made no QP has no account. */
static void add_empty_row(struct accounts *totals, const struct port *port)
{
	struct account *row = append(totals);
	const struct field *field;

	row->link = port->link;
	row->cgroup = cgroup_own_path();
	for_each(field, &port->fields)
		if (!field->off && !field->port_wide)
			*append(&row->fields) = *field;
}

static void add_rows(struct accounts *totals, const struct port *port,
		     const struct accounts *before, const struct accounts *after)
{
	size_t count = totals->count;
	struct account *account;
	struct field *field;

	for_each(account, after) {
		const struct account *earlier = accounts_find(before, account);

		if (!belongs(account, port))
			continue;
		if (earlier)
			for_each(field, &account->fields)
				field->value -= fields_value(&earlier->fields, field->name);
		*append(totals) = *account;
	}
	if (totals->count == count)
		add_empty_row(totals, port);

	if (!has_own_account(port))
		say("%s: this is the change in the enclosing account, which others may share",
		    port->link.name);
}

/* Zeros must not pass for a command that was quiet. */
static void warn_of_gaps(const struct port *before, const struct ports *now)
{
	const struct port *port;

	for_each(port, now) {
		if (!link_equal(&port->link, &before->link) || !port_accounting(port))
			continue;
		if (port->misses > before->misses)
			say("%s: QPs went uncounted meanwhile: %llu; run 'rdma-counters check'",
			    port->link.name, port->misses - before->misses);
		return;
	}
	say("%s: accounting stopped meanwhile", before->link.name);
}

static struct accounts measure(const struct ports *ports, const struct accounts *before,
			       const struct link *only)
{
	struct accounts after = accounts_get(only), totals = {};
	struct ports now = ports_get(NULL);
	const struct port *port;

	for_each(port, ports) {
		if (!port_accounting(port))
			continue;
		add_rows(&totals, port, before, &after);
		warn_of_gaps(port, &now);
	}
	return totals;
}

/* Only this process has kept the command's job alive. */
static void mark_ended(struct accounts *totals)
{
	struct account *row;

	if (!child.path || !access(child.folder, F_OK))
		return;
	for_each(row, totals)
		if (!row->qps && row->cgroup && !strcmp(row->cgroup, child.path))
			row->state = RDMA_COUNTERS_STATE_ENDED;
}

/* A shell stops a loop on Ctrl-C only if its child died of the signal. */
static int die_like_the_command(int number)
{
	sigset_t only;

	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return EXIT_BY_SIGNAL + number;
}

int cmd_run(const struct options *options)
{
	struct ports ports = ports_that_count(options->link);
	const struct link *only = ports_filter(&ports, options->link);
	struct accounts before, totals;
	sigset_t blocked, mask;
	bool reported = true;
	FILE *json = NULL;
	int status;

	ports_say_if_off(&ports, options->link);
	if (!ports_accounting(&ports))
		return EXIT_FAILURE;
	if (options->output) {
		json = fopen(options->output, "we");
		if (!json)
			die("cannot write %s: %s", text_for_terminal(options->output),
			    strerror(errno));
	}

	before = accounts_get(only);
	block_signals(&blocked, &mask);
	enter_child(&ports);
	status = supervise(options->command, &blocked, &mask);
	if (WIFSIGNALED(status))
		dying_status = EXIT_BY_SIGNAL + WTERMSIG(status);
	else if (WEXITSTATUS(status))
		dying_status = WEXITSTATUS(status);
	totals = measure(&ports, &before, only);
	before_dying = NULL;
	leave_child();
	mark_ended(&totals);

	if (json) {
		json_print_accounts(json, &totals);
		reported = close_output(json, options->output);
	} else {
		table_print(stderr, &totals, options->all);
	}
	if (WIFSIGNALED(status))
		return die_like_the_command(WTERMSIG(status));
	return WEXITSTATUS(status) ?: reported ? EXIT_SUCCESS : EXIT_FAILURE;
}
