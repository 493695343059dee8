/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_ACCOUNTS_H_
#define _RDMA_COUNTERS_ACCOUNTS_H_

#include "../binding/counter.h"
#include "cgroup.h"
#include "ended.h"
#include "expiries.h"
#include "failures.h"
#include "gaps.h"
#include "split.h"

#define RDMA_ACCOUNTS_UNKEYED 64

struct rdma_account_view;

enum rdma_account_stage { RDMA_ACCOUNT_UNLISTED, RDMA_ACCOUNT_LIVE, RDMA_ACCOUNT_ENDED };

/* In seconds of real time, or 0 for what has not happened. The netlink spec explains them. */
struct rdma_account_life {
	u32 started;
	u32 ended;
	u32 last_active;
	u32 first_error;
	u32 last_qp_gone;
	u32 first_link_down;
	u32 last_link_down;
	u32 link_downs;
};

/* What an account has only while it is live. */
struct rdma_account_live {
	struct list_head node;
	struct list_head waiting_node;	/* if it has waiting QPs, or has had */
	struct list_head waiting_qps;
	struct list_head idle_node;	/* if it has a counter and no member */
	u64 registered;			/* bytes, or U64_MAX before they are known */
	u64 registering;		/* the same, while the worker adds them up */
	u64 retry_at;			/* in jiffies, for the waiting QPs */
};

/* All but its total is guarded by the lock. */
struct rdma_account {
	struct rdma_accounts *accounts;
	struct rb_node id_node;
	struct rb_node cgroup_node;
	union {
		struct rdma_account_live live;
		struct rdma_ended_entry ended;
	};
	struct rdma_ended_user *maker;
	u64 id;
	u64 cgroup_id;
	struct rdma_job *job;
	struct cgroup *cgroup;		/* referenced, or NULL */
	u64 patterns_serial;		/* of the last ones that gave this job */
	bool takes_descendants;		/* by those patterns */
	bool is_served;			/* the allocator is at its waiting QPs */
	u8 stage;			/* an enum rdma_account_stage */
	u8 refusals;			/* rounds in a row in which some of those were refused */
	unsigned int refs;
	unsigned int num_sets;		/* an old one may be pinned beside the new */
	unsigned int times_off;		/* the port's, when the job was last seen to run */
	unsigned int num_qps;
	unsigned int num_members;	/* of those */
	unsigned int most_members;
	struct rdma_account_life life;
	struct rdma_gaps gaps;
	struct rdma_qp_counter *counter;	/* held for its next QP, or NULL */
	struct rdma_failures failures;
	struct rdma_split *split;
	u64 total[];			/* and behind it rdma_account_fields() */
};

/* With rxe's 17 fields and their bits, a larger one would take 1,024 bytes. */
static_assert(sizeof(struct rdma_account) + 18 * sizeof(u64) <= 512);

/* Room for what a view points to. */
struct rdma_account_buffer {
	struct rdma_failed_peer failed[RDMA_COUNTERS_MAX_FAILED_PEERS + 1];
	struct rdma_part_view parts[RDMA_COUNTERS_MAX_PARTS];
	const u64 *sources[RDMA_COUNTERS_MAX_PARTS + 1];
	unsigned long *fields;
	u64 totals[];
};

/**
 * struct rdma_accounts_past - what a recorder needs in order to know that it has missed nothing
 * @on_since: when accounting was last switched on, in seconds since the boot; 0 while it is off
 * @changes: how often an account has gone live, has ended, or has had its first failure
 * @num_expired: accounts
 * @expiries: whose those were
 */
struct rdma_accounts_past {
	time64_t on_since;
	u64 changes;
	u64 num_expired;
	struct rdma_expiries expiries;
};

/* Hears of each account that ends, with its final totals. May sleep. */
typedef void (*rdma_account_ended_fn)(const struct rdma_account_view *view);

/* A port has these from its first enable on. */
struct rdma_accounts {
	struct rdma_counter_port *port;
	rdma_account_ended_fn tell_ended;
	atomic_t has_failures;		/* a QP may have failed and not be reported */
	atomic_t wants_splits;		/* a QP may lack a side set, and could have one later */
	atomic64_t patterns_serial;
	spinlock_t *lock;		/* the device's; guards the rest */

	struct rdma_job_patterns *patterns;
	unsigned int user_share;	/* in thousandths of the budget */
	bool is_private;		/* may be read without the lock, like the next two */
	bool splits;			/* as the operator has chosen */
	bool splits_are_on;		/* and accounting is on too */

	struct rb_root by_id;
	struct rb_root by_cgroup;
	struct list_head live;
	struct list_head waiting;
	struct list_head idle;		/* the longest idle first */
	struct rdma_ended ended;
	unsigned int times_off;
	struct rdma_accounts_past past;
	u64 unkeyed[RDMA_ACCOUNTS_UNKEYED];	/* the last cgroups that a QP got no account for */
	unsigned int num_unkeyed;	/* ever */

	struct list_head sides;		/* all that have hardware or ask for it, oldest first */
	unsigned int num_sides;
	struct rdma_split *of_kernel;	/* the parts of the unattributed total */
	unsigned int num_kernel_qps;

	struct {
		unsigned int count;	/* that are under way */
		bool is_queued;		/* one of them has not begun, so another would not either */
		u64 news;		/* when one last went on; in jiffies, like the next two */
		u64 ask_at;		/* the device has had no set, and is asked again then */
		u64 split_at;
		int sets_freed;		/* the device's, when it was last asked */
	} rounds;

	struct rdma_account_buffer *shown;	/* for a reader */
	struct rdma_account_buffer *final;	/* for the worker, which needs no lock */
	u64 expired[];
};

/* Return: NULL if accounting has never been on. @port may be NULL. */
static inline struct rdma_accounts *rdma_port_accounts(const struct rdma_counter_port *port)
{
	/* Pairs with the first enable. */
	return port ? smp_load_acquire(&port->accounts) : NULL;
}

/* A bit for each field that has been on while the job had a set. */
static inline unsigned long *rdma_account_fields(struct rdma_account *account)
{
	return (void *)(account->total + account->accounts->port->hw->layout.num_fields);
}

static inline struct rdma_account *rdma_account_by_id(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rdma_account, id_node);
}

/* A time that is never 0. */
static inline time64_t rdma_boot_seconds(u64 jiffies_ago)
{
	return max_t(time64_t, 1, ktime_get_boottime_seconds() - div_u64(jiffies_ago, HZ));
}

struct rdma_accounts *rdma_accounts_create(struct rdma_counter_port *port,
					   rdma_account_ended_fn tell_ended);
void rdma_accounts_destroy(struct rdma_accounts *accounts);
struct rdma_account *rdma_accounts_get_known(struct rdma_accounts *accounts,
					     const struct rdma_cgroup_lineage *lineage,
					     u64 patterns_serial);
struct rdma_account *rdma_accounts_get(struct rdma_accounts *accounts, struct rdma_job *job,
				       struct cgroup *cgroup, u64 patterns_serial);
void rdma_account_put(struct rdma_account *account);
void rdma_accounts_note_unkeyed(struct rdma_accounts *accounts,
				const struct rdma_cgroup_lineage *lineage);

/* With the lock held. */
struct rdma_account *rdma_accounts_find(struct rdma_accounts *accounts, u64 cgroup_id);
void rdma_account_unref(struct rdma_account *account);
void rdma_account_note_running(struct rdma_account *account);
void rdma_account_note_uncounted(struct rdma_account *account, enum rdma_counter_gap gap,
				 u32 num_qps);
void rdma_account_note_link_down(struct rdma_account *account);
bool rdma_account_is_populated(const struct rdma_account *account);
bool rdma_account_end(struct rdma_account *account);

/* For the worker alone. */
bool rdma_account_job_runs(struct rdma_account *account, bool keep_cgroup);
void rdma_accounts_expire(struct rdma_accounts *accounts);

#endif /* _RDMA_COUNTERS_ACCOUNTS_H_ */
