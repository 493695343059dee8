// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>

#include "filter.h"

/* An account that a later line makes longer is then still selected. */
static bool is_in_time(const struct filter *filter, const struct account *account)
{
	if (!filter->since && !filter->until)
		return true;
	return account->started && (!filter->until || account_start(account) <= filter->until) &&
	       (!account->ended || account->ended >= filter->since);
}

static bool is_of_user(const struct filter *filter, const char *user)
{
	return user && (same_text(user, filter->user) || same_text(user, filter->user_alias));
}

/* PBS and LSF write an array's task as 12[3] and the array as 12[], which are no globs. */
bool filter_has_glob(const struct filter *filter)
{
	const char *job = filter->job;

	return job && strpbrk(job, "*?[") &&
	       (strpbrk(job, "*?") || fnmatch("+([0-9])[[]*([0-9])]?(.*)", job, FNM_EXTMATCH));
}

static bool is_of_job(const struct filter *filter, const struct account *account)
{
	return job_is(account, filter->job) ||
	       (filter_has_glob(filter) && job_matches(account, filter->job));
}

static bool is_on_host(const struct filter *filter, const struct account *account)
{
	const char *host = account->host || account->source ? account->host : filter->own_host;

	return hosts_have(filter->hosts, host);
}

static bool is_in_namespace(const struct account *account, const char *namespace)
{
	const char *pod = job_pod(account);

	return pod && starts_with(pod, namespace) && pod[strlen(namespace)] == '/';
}

bool filter_admits(const struct filter *filter, const struct account *account)
{
	return is_in_time(filter, account) &&
	       (!filter->wants_errors || account->totals[ERRORS].value || account->failed.count) &&
	       (!filter->user || is_of_user(filter, account->user)) &&
	       (!filter->peer || peers_have(&account->failed, filter->peer) ||
		peers_have(&account->parts, filter->peer)) &&
	       (!filter->hosts || is_on_host(filter, account)) &&
	       (!filter->link || link_is_named(&account->link, filter->link)) &&
	       (!filter->namespace || is_in_namespace(account, filter->namespace)) &&
	       (!filter->job || is_of_job(filter, account));
}
