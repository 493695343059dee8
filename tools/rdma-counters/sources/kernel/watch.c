// SPDX-License-Identifier: GPL-2.0
/* A QP's progress is the difference between two readings, each of which asks the firmware. */
#include <unistd.h>

#include "base/times.h"
#include "watch.h"

struct first_reading {
	__u32 device;
	__u32 qpn;
	__u32 pid;
	struct pulse pulse;
};

static struct first_reading reading_of(const struct connection *qp)
{
	return (struct first_reading){ qp->account.link.index, qp->qpn, qp->pid, qp->pulse };
}

static int by_qp(const void *first, const void *second)
{
	const struct first_reading *a = first, *b = second;

	return order(a->device, b->device) ?: order(a->qpn, b->qpn) ?: order(a->pid, b->pid);
}

static bool is_wanted(const struct watch *watch, const struct connection *qp)
{
	if (watch->on_answer)
		watch->on_answer(watch->data);
	return filter_admits(watch->filter, &qp->account);
}

static void note_first(const struct connection *qp, void *data)
{
	struct watch *watch = data;

	if (!is_wanted(watch, qp))
		return;
	append(&watch->firsts)[0] = reading_of(qp);
	holders_get(&watch->holders, qp->pid);
}

failure_t watch_start(struct watch *watch)
{
	failure_t failure = connections_list(watch->kernel, watch->scope, true, note_first, watch);

	sort(&watch->firsts, by_qp);
	watch->since = uptime();
	return failure;
}

static void compare(const struct connection *lent, void *data)
{
	struct first_reading now = reading_of(lent), *first = NULL;
	struct connection qp = *lent;
	struct watch *watch = data;

	if (!is_wanted(watch, lent))
		return;
	if (watch->firsts.count)
		first = bsearch(&now, watch->firsts.at, watch->firsts.count, sizeof(now), by_qp);
	if (first && !same_text(qp.state, "ERR"))
		qp.progress = progress_between(&first->pulse, &now.pulse);
	qp.holder = holders_get(&watch->holders, qp.pid);
	watch->take(&qp, watch->data);
}

/*
 * Lend each connection to @take, once so many @seconds have passed since watch_start(). Without
 * that call the firmware is not asked, and no progress is known.
 */
failure_t watch_list(struct watch *watch, double seconds, connection_fn take)
{
	double left = watch->since + seconds - uptime();

	if (watch->since && left > 0)
		usleep(left * 1e6);
	if (watch->on_answer)
		watch->on_answer(watch->data);
	holders_look_again(&watch->holders);
	watch->take = take;
	return connections_list(watch->kernel, watch->scope, watch->since, compare, watch);
}
