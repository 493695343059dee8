/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MODEL_FILTER_H
#define MODEL_FILTER_H

#include "host.h"
#include "job.h"

/* Which accounts are wanted. NULL and 0 admit all. */
struct filter {
	/* A name or a glob */
	const char *job;
	const char *user;
	/* Their number for their name, or the other way round; or NULL */
	const char *user_alias;
	const char *peer;
	/* From hosts_add() */
	const struct map *hosts;
	/* Where an account is that comes from the kernel, and so names no host */
	const char *own_host;
	/* DEV/PORT or DEV */
	const char *link;
	const char *namespace;
	time_t since;
	time_t until;
	bool wants_errors;
};

/* A clock that was set back has made an account end before its start. */
static inline time_t account_start(const struct account *account)
{
	return earlier(account->started, account->ended ?: account->started);
}

bool filter_has_glob(const struct filter *filter);
bool filter_admits(const struct filter *filter, const struct account *account);

#endif
