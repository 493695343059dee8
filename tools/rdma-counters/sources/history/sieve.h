/* SPDX-License-Identifier: GPL-2.0 */
#ifndef HISTORY_SIEVE_H
#define HISTORY_SIEVE_H

#include "base/sorter.h"
#include "base/squeeze.h"
#include "brief.h"
#include "record.h"

struct sieve_entry;

struct sieve_entries {
	struct sieve_entry *at;
	size_t count;
};

/*
 * Of the lines and live accounts that it is given, it hands over the last of each account. The
 * first five members are the caller's.
 */
struct sieve {
	account_fn found;
	void *data;
	bool keeps_briefs;
	/* The earliest end comes out first; else they come as they went in */
	bool is_ordered;
	/* Lines wait in memory, for sieve_release(), until they are too many */
	bool is_holding;

	size_t lines;
	struct pack bytes;
	struct squeezer squeezer;

	/* While it is holding: lines that may have rivals, and the last of their accounts */
	struct sieve_entries open;
	struct sieve_entries settled;
	size_t held_bytes;
	size_t lines_at_release;
	/* Of a line whose rivals may come at any time */
	bool has_loose_line;

	struct spool spool;
	struct window window;
	/* Of entries: all of them, and the last of each account */
	struct sorter all;
	struct sorter kept;
	/* In place of @kept, if no order is needed: a bit for each place in the spool */
	__u8 *kept_places;
	struct accounts live;
};

time_t sieve_earliest(const struct account *account);
void sieve_start(struct sieve *sieve);
void sieve_add_line(struct sieve *sieve, const struct account *account, __u64 rank,
		    const char *text, size_t length);
void sieve_add_brief(struct sieve *sieve, const struct brief *brief, __u64 rank, const char *bytes,
		     size_t size);
void sieve_add_live(struct sieve *sieve, struct account *account);
void sieve_release(struct sieve *sieve, time_t horizon);
failure_t sieve_finish(struct sieve *sieve);

#endif
