/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MODEL_ACCOUNT_H
#define MODEL_ACCOUNT_H

#include "peer.h"
#include "port.h"
#include "progress.h"

/* Why a QP's events may be missing from a row, in the kernel's order. */
enum reason {
	NO_SET,
	USER_SHARE,
	IMMOVABLE,
	OWN_SET,
	LATE,
	READ_FAILED,
	OTHER_REASON,
	NUM_REASONS,
};

/*
 * One job's totals on one link, from the kernel or from a history. A text that is not known
 * is NULL, and a time 0. Texts lie in the message or line that @owned has.
 */
struct account {
	struct link link;
	__u64 id;
	__u32 state;
	/* The path's own bytes, or NULL in the two rows that are no job */
	const char *cgroup;
	/* A pattern has chosen the cgroup, and no user can have made it */
	bool is_matched;
	const char *name;
	const char *user;
	/* NAMESPACE/NAME of the pod that it is, or runs in */
	const char *pod;
	time_t started;
	time_t ended;

	/* As in the netlink spec: each is 0 if it has not happened */
	time_t last_active;
	time_t first_error;
	time_t last_qp_gone;
	time_t first_link_down;
	time_t last_link_down;
	struct total link_downs;
	struct total registered_bytes;
	__u32 qps;
	struct fields fields;
	struct total totals[NUM_TOTALS];
	struct peers failed;
	/* Empty unless the row is split by peer; the last is the rest */
	struct peers parts;
	/* False in the lines of release 0.1 */
	bool knows_gaps;
	bool is_stale;
	/* It was last seen live, and more may have followed */
	bool is_interrupted;
	/* The history that it is from has lost something that may have been its job's */
	bool is_near_loss;
	__u64 uncounted[NUM_REASONS];

	/* From the kernel only */
	__u64 cgroup_id;
	__u32 uid;

	const char *host;
	const char *boot_id;
	__u64 load_id;
	/* Of its line, or 0 */
	__u64 version;
	/* If it is from a snapshot: the time of that */
	time_t seen;
	/* Its history, which stands for the host if that is not known */
	const char *source;
	struct texts owned;
};

struct accounts {
	struct account *at;
	size_t count;
};

/* Takes @account over. */
typedef void (*account_fn)(struct account *account, void *data);

/* A live QP. Only the link and the job of @account are filled in. */
struct connection {
	struct account account;
	__u32 pid;
	const char *comm;
	__u32 qpn;
	const char *type;
	const char *state;
	struct peer peer;
	/* Its own address */
	struct peer local;
	/* Each may be UNTOLD */
	__u32 peer_qpn;
	__u32 traffic_class;
	__u32 udp_port;
	struct pulse pulse;
	/* From a watch only; the holder may be NULL */
	enum progress progress;
	const struct holder *holder;
};

const char *reason_name(enum reason reason);
const char *reason_text(enum reason reason);
const char *state_name(__u32 state);
bool account_is_live(const struct account *account);
bool account_has_gaps(const struct account *account);
bool account_is_unknown(const struct account *account);
const char *account_mark(const struct account *account);
__u64 account_sum(const struct account *account);
__u64 account_weight(const struct account *account);
void account_add_rest(struct account *account);
void account_free(struct account *account);
int accounts_compare(const void *first, const void *second);
const struct account *accounts_find(const struct accounts *accounts, const struct account *like);
void accounts_free(struct accounts *accounts);

#endif
